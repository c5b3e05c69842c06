// Prints what the daemon's parser makes of the crash records on standard input, as fields between
// tabs: a line for each crash, then one for each of its frames.
#include <iostream>
#include <iterator>
#include <string>
#include <variant>

#include "absl/strings/str_format.h"
#include "core/crash/testing/whole_report.h"

// NOLINTNEXTLINE(bugprone-exception-escape): an exception fails the test, as it should.
int main() {
  namespace crash = telesym::crash;
  const std::string text(std::istreambuf_iterator<char>(std::cin), {});
  const crash::Report report = crash::ParseReport(telesym::AsBytes(text)).value();
  for (const std::string& warning : report.warnings) std::cerr << warning << '\n';
  for (const crash::Crash& one : report.crashes) {
    const crash::Thread& thread = one.threads.at(0);
    const crash::Signal signal = one.signal.value_or(crash::Signal());
    absl::PrintF("crash\t%s\t%s\t%s\t%s\t%d\t%d\t%d\n", ArchitectureName(one.architecture),
                 signal.name, signal.code_name, thread.name, signal.fault_address.value_or(0),
                 thread.tid.value_or(0), thread.unfinished);
    for (const crash::Frame& frame : thread.frames) {
      const auto& native = std::get<crash::NativeFrame>(frame.code);
      absl::PrintF("frame\t%s\t%s\t%d\t%d\t%d\t%d\n", native.build_id, native.path, native.pc,
                   native.offset.value_or(0), native.return_address,
                   native.pc_kind == crash::PcKind::kVirtualAddress);
    }
  }
  return report.warnings.empty() ? 0 : 1;
}
