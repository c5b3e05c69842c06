#include "core/crash/grouping/names.h"

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "re2/re2.h"

namespace telesym::crash {
namespace {

// The size of the `operator<<` or the like that `text` starts with, or 0.
size_t OperatorSize(absl::string_view text) {
  static const RE2 kOperator(
      R"(operator(?:\(\)|\[\]|<=>|<<=?|>>=?|->\*?|[<>]=?| (?:new|delete)(?:\[\])?| ))");
  if (!absl::StartsWith(text, "operator")) return 0;
  re2::StringPiece rest(text.data(), text.size());
  return RE2::Consume(&rest, kOperator) ? text.size() - rest.size() : 0;
}

}  // namespace

std::string BareName(absl::string_view function) {
  const std::string text = absl::StrReplaceAll(
      function, {{"(anonymous namespace)::", ""}, {" const::", "::"}, {" as ", "@"}});
  std::string name;
  int depth = 0;
  bool had_parameters = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool starts_word = name.empty() || name.back() == ':' || name.back() == '.';
    if (const size_t size = depth == 0 ? OperatorSize(absl::string_view(text).substr(i)) : 0) {
      name.append(text, i, size);
      i += size - 1;
      // The blank of "operator<< <int>" ends no return type.
      if (text.compare(i + 1, 2, " <") == 0) ++i;
    } else if (c == '(' || c == '[' || (c == '<' && (depth > 0 || !starts_word))) {
      had_parameters |= depth++ == 0 && c == '(';
    } else if (depth > 0) {
      depth -= c == ')' || c == ']' || c == '>' ? 1 : 0;
    } else if (c != ' ') {
      name += c;
    } else if (had_parameters || text.compare(i, 2, " [") == 0) {
      break;
    } else {
      name.clear();
    }
  }
  static const RE2 kClone(R"((?:\.(?:cold|part|isra|constprop|lto_priv|llvm|__uniq|\d+))+$)");
  RE2::Replace(&name, kClone, "");
  return name;
}

absl::string_view FileName(absl::string_view path) { return path.substr(path.rfind('/') + 1); }

bool IsSystemPath(absl::string_view path) {
  static const RE2 kSystem(
      R"(/(?:system|system_ext|apex|vendor|product|odm|lib|lib64|usr/lib|usr/lib64)/|)"
      R"(/data/(?:misc/apexdata|dalvik-cache/[^/]+/(?:system|apex)@)|\[vdso\]|)"
      // Some tools print no folders.
      R"(lib(?:c|m|dl|c\+\+|art|utils|binder|hwui|android|android_runtime|sigchain)\.so$)");
  re2::StringPiece rest(path.data(), path.size());
  return RE2::Consume(&rest, kSystem);
}

bool IsRuntimeFrame(absl::string_view path, absl::string_view function) {
  // It is compiled into oat files.
  if (function == "art_jni_trampoline") return true;
  if (!absl::StartsWith(FileName(path), "libart")) return false;
  static const RE2 kRuntime(
      "(?:art_quick_|art_jni_|art_interpreter_|artQuick|artInterpreter|[MmNn]terp|Execute[MN]terp|"
      "ExecuteSwitchImpl|art::interpreter::|_ZN3art11interpreter|art::ArtMethod::Invoke$|"
      "_ZN3art9ArtMethod6InvokeE|art::InvokeWithArgArray$|_ZN3art.*18InvokeWithArgArrayE).*");
  return RE2::FullMatch(BareName(function), kRuntime);
}

}  // namespace telesym::crash
