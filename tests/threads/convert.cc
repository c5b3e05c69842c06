// convert THREADS FILE...: writes the files' index to standard output, as a worker would.
// It exits with 3 if memory runs out.

#include "core/convert/convert.h"

#include <unistd.h>

#include <iostream>
#include <new>

#include "absl/strings/numbers.h"
#include "core/base/mapped_memory.h"
#include "core/base/status_macros.h"

namespace telesym {
namespace {

constexpr int kOutOfMemory = 3;

absl::Status Run(std::span<char*> arguments) try {
  int threads = 0;
  if (arguments.size() < 2 || !absl::SimpleAtoi(arguments[0], &threads)) {
    return absl::InvalidArgumentError("usage: convert THREADS FILE...");
  }
  std::vector<MappedMemory> mappings;
  std::vector<NamedBytes> files;
  for (const char* path : arguments.subspan(1)) {
    ASSIGN_OR_RETURN(const File file, File::Open(path));
    ASSIGN_OR_RETURN(mappings.emplace_back(), MappedMemory::OfFile(file));
    const Bytes bytes = mappings.back().bytes();
    ASSIGN_OR_RETURN(const FileFacts facts, Inspect(bytes));
    // The name is in warnings, and must not tell two forms of one file apart.
    files.push_back({"file", bytes, {facts.provides().begin(), facts.provides().end()}});
  }
  return Convert(files, File(STDOUT_FILENO), {.threads = threads});
} catch (const std::bad_alloc&) {
  _exit(kOutOfMemory);
}

}  // namespace
}  // namespace telesym

int main(int argc, char** argv) {
  std::set_new_handler([] { _exit(telesym::kOutOfMemory); });
  const absl::Status status = telesym::Run(std::span(argv, argc).subspan(1));
  std::cerr << status.message();
  return status.ok() ? 0 : 1;
}
