// Runs a fuzz target with no fuzzer, and writes the indexes that are seeds.
//
//   replay TARGET FILE...       Prints each file that the target does not find sound.
//   replay --index FILE OUT
//   replay --code-map FILE OUT

#include <fcntl.h>

#include <array>

#include "core/convert/convert.h"
#include "core/identify/scanner.h"
#include "tests/fuzz/targets.h"

namespace telesym::fuzz {
namespace {

std::vector<uint8_t> Read(const char* path) {
  const File file = File::Open(path).value();
  const std::string text = file.Read(0, file.Size().value()).value();
  return {text.begin(), text.end()};
}

int Main(absl::string_view job, std::span<char*> paths) {
  if ((job == "--index" || job == "--code-map") && paths.size() == 2) {
    const std::vector<uint8_t> input = Read(paths[0]);
    const File out(open(paths[1], O_RDWR | O_CREAT | O_TRUNC, 0644));
    const absl::Status status = job == "--index"
                                    ? Convert(std::array{NamedBytes{"seed", input}}, out)
                                    : identify::WriteCodeMap(input, out);
    if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
    return status.ok() ? 0 : 1;
  }
  const Target target = FindTarget(job);
  for (const char* path : paths) {
    if (!target(Read(path))) std::puts(path);
  }
  return 0;
}

}  // namespace
}  // namespace telesym::fuzz

int main(int argc, char** argv) {
  return argc < 2 ? 2 : telesym::fuzz::Main(argv[1], {argv + 2, argv + argc});
}
