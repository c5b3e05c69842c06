#include "core/index/demangle.h"

// libiberty.h would declare basename differently from glibc.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <csetjmp>

#include "absl/strings/match.h"

namespace telesym {
namespace {

using Demangler = int (*)(const char*, int, demangle_callbackref, void*);

struct Sink {
  std::string& out;
  size_t limit;
  std::jmp_buf give_up;
};

void Receive(const char* text, size_t size, void* opaque) {
  auto& sink = *static_cast<Sink*>(opaque);
  // The callback has no way to say stop. Only libiberty's C frames lie between here and Run.
  if (sink.out.size() + size > sink.limit) std::longjmp(sink.give_up, 1);
  sink.out.append(text, size);
}

bool Run(Demangler demangler, const std::string& name, int options, std::string& out) {
  const size_t before = out.size();
  Sink sink = {.out = out, .limit = before + kMaxDemangledSize, .give_up = {}};
  if (setjmp(sink.give_up) == 0) {
    if (demangler(name.c_str(), options, Receive, &sink) != 0) return true;
  }
  out.resize(before);
  return false;
}

// Rust's legacy scheme is a C++ nested name whose last part is "h" and 16 hex digits.
bool MayBeRust(absl::string_view name) {
  if (absl::StartsWith(name, "_R")) return true;
  return absl::StartsWith(name, "_ZN") && absl::StrContains(name, "17h");
}

}  // namespace

bool AppendDemangled(absl::string_view name, std::string& out) {
  if (name.size() > kMaxMangledSize || !MayBeMangled(name)) return false;
  const std::string mangled(name.substr(0, name.find('@')));
  // Without DMGL_NO_RECURSE_LIMIT, libiberty refuses C++ names of over 1,024 characters. A Rust
  // name can refer to itself, so there the limit stays.
  constexpr int kOptions = DMGL_PARAMS | DMGL_ANSI;
  if (!(MayBeRust(mangled) && Run(rust_demangle_callback, mangled, kOptions, out)) &&
      !Run(cplus_demangle_v3_callback, mangled, kOptions | DMGL_NO_RECURSE_LIMIT, out)) {
    return false;
  }
  out.append(name.begin() + mangled.size(), name.end());
  return true;
}

}  // namespace telesym
