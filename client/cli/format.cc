#include "client/cli/format.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "core/base/text.h"

namespace telesym::cli {
namespace {

std::string ShortName(const std::string& name, absl::string_view prefix, int number) {
  if (name.empty()) return absl::StrCat("UNKNOWN_", number);
  return std::string(absl::StripPrefix(name, prefix));
}

bool HasFormat(const v1::Build& build, const char* format) {
  return std::ranges::count(build.files(), format, &v1::BuildFile::format) != 0;
}

}  // namespace

std::string Hex(uint64_t value) { return absl::StrCat("0x", absl::Hex(value)); }

std::string ByteSize(uint64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  double size = bytes / 1024.0;
  const char* prefix = "KMGTPE";
  while (size >= 1024) {
    size /= 1024;
    ++prefix;
  }
  return absl::StrFormat("%.1f %ciB", size, *prefix);
}

std::string Count(size_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string Name(v1::ModuleStatus status) {
  return ShortName(v1::ModuleStatus_Name(status), "MODULE_STATUS_", status);
}

std::string Name(v1::AddressStatus status) {
  return ShortName(v1::AddressStatus_Name(status), "ADDRESS_STATUS_", status);
}

std::string Name(v1::LayoutSource source) {
  return ShortName(v1::LayoutSource_Name(source), "LAYOUT_SOURCE_", source);
}

std::string Name(v1::SymbolSource source) {
  return ShortName(v1::SymbolSource_Name(source), "SYMBOL_SOURCE_", source);
}

std::string Name(const v1::MissingSupplements& missing) {
  const std::string& kind = missing.kind();
  if (kind == "debuglink") return "its debug file";
  if (kind == "dwo") return Count(missing.count(), ".dwo file") + " or a .dwp";
  if (kind == "dwz" && missing.count() == 1) return "a dwz file";
  return Count(missing.count(), kind + " file");
}

std::string FileNames(const v1::Build& build) {
  constexpr int kMaxFiles = 3;
  // A file that is named for its build ID just fits.
  constexpr size_t kMaxSize = 48;
  std::string text;
  for (int i = 0; i < std::min(build.files_size(), kMaxFiles); ++i) {
    std::string name = build.files(i).name();
    name.erase(0, name.rfind('/') + 1);
    if (name.size() > kMaxSize) name.replace(kMaxSize / 2, name.size() - kMaxSize + 3, "...");
    absl::StrAppend(&text, i == 0 ? "" : ", ", name);
  }
  const int more = build.files_size() - kMaxFiles;
  return more > 0 ? absl::StrCat(text, " and ", more, " more") : text;
}

bool HasOwnCode(const v1::Build& build) {
  return !build.supplement() && !absl::StartsWith(build.id(), "apk:") && !IsMapping(build);
}

bool IsMapping(const v1::Build& build) { return HasFormat(build, "mapping"); }

bool IsDex(const v1::Build& build) { return HasFormat(build, "dex") || HasFormat(build, "vdex"); }

std::string ArchitectureCell(const v1::Build& build) {
  if (IsDex(build)) return "dex";
  return build.architecture().empty() ? "-" : build.architecture();
}

std::string Table(std::vector<Row> rows) {
  std::vector<size_t> widths;
  for (Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = Printable(row[i]);
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      absl::StrAppendFormat(&line, "%-*s  ", widths[i], row[i]);
    }
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return text;
}

}  // namespace telesym::cli
