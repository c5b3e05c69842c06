// LLVM's side of the lookup benchmark. sides.py builds it, so that Bazel needs no LLVM headers.
//
//   gsym_reader GSYM ADDRESSES [demangle]

#include "llvm/DebugInfo/GSYM/GsymReader.h"
#include "llvm/Demangle/Demangle.h"
#include "tests/bench/pass.h"

namespace telesym::bench {
namespace {

Tally LookUp(const llvm::gsym::GsymReader& reader, Addresses addresses, bool demangle) {
  Tally tally;
  const auto read = [&](llvm::StringRef name, llvm::StringRef file, uint32_t line) {
    if (demangle) return tally.Frame<llvm::StringRef>(llvm::demangle(name), file, line);
    tally.Frame(name, file, line);
  };
  for (const uint64_t address : addresses) {
    llvm::Expected<llvm::gsym::LookupResult> result = reader.lookup(address);
    if (!result) {
      llvm::consumeError(result.takeError());
      continue;
    }
    tally.Address([&] {
      // A function from the symbol table has no locations.
      if (result->Locations.empty()) read(result->FuncName, "", 0);
      for (const auto& frame : result->Locations) read(frame.Name, frame.Base, frame.Line);
    });
  }
  return tally;
}

}  // namespace
}  // namespace telesym::bench

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const telesym::bench::Passes passes(argv[2]);
  const auto reader = llvm::ExitOnError()(llvm::gsym::GsymReader::openFile(argv[1]));
  for (telesym::bench::Addresses asked; !(asked = passes.Next()).empty();) {
    passes.Time([&] { return telesym::bench::LookUp(reader, asked, argc > 3); });
  }
}
