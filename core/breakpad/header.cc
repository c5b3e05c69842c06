#include "core/breakpad/header.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/text.h"
#include "core/breakpad/text.h"

namespace telesym::breakpad {
namespace {

struct ModuleRecord {
  std::string system;
  std::string architecture;
  std::string id;
  uint64_t line;
};

// The ID, which is a GUID and an age, tells the record from Fortran's and CMake's MODULE.
std::optional<ModuleRecord> FindModuleRecord(Bytes file) {
  constexpr size_t kGuidDigits = 32;
  int title_lines_left = 3;
  std::optional<ModuleRecord> found;
  ForEachLine(file, [&](const Line& line) {
    Fields fields(line.text);
    if (fields.Take("MODULE")) {
      ModuleRecord record = {std::string(fields.Word()), std::string(fields.Word()),
                             std::string(fields.Word()), line.number};
      if (record.id.size() >= kGuidDigits && std::ranges::all_of(record.id, absl::ascii_isxdigit)) {
        record.id.resize(kGuidDigits);
        found = std::move(record);
      }
    }
    return !found && title_lines_left-- > 0;
  });
  return found;
}

std::optional<Architecture> ArchitectureOf(absl::string_view spelling) {
  const std::string name = absl::AsciiStrToLower(spelling);
  if (name == "unknown") return std::nullopt;
  if (name == "riscv") return Architecture::kRiscv32;
  if (name == "aarch64") return Architecture::kArm64;
  if (name == "amd64") return Architecture::kX86_64;
  for (const Architecture known :
       {Architecture::kX86, Architecture::kX86_64, Architecture::kArm, Architecture::kArm64,
        Architecture::kRiscv32, Architecture::kRiscv64}) {
    if (name == ArchitectureName(known)) return known;
  }
  return Architecture::kOther;
}

// Mozilla's dump_syms does not swap the GUID's fields for a big-endian file.
bool Agree(const ModuleId& code_id, const ModuleId& module_id) {
  std::string unswapped = code_id.value();
  unswapped.resize(module_id.value().size());
  return BreakpadSpelling(code_id) == module_id || unswapped == module_id.value();
}

absl::Status ReadCodeId(const Line& line, absl::string_view text, Header& header) {
  const auto error = [&](absl::string_view cause) {
    return absl::InvalidArgumentError(absl::StrCat("line ", line.number, ": CODE_ID ", cause));
  };
  if (!line.whole) return error("has no newline, so the file may be truncated");
  const absl::StatusOr<ModuleId> id = ModuleId::Parse(text);
  if (!id.ok() || id->kind() != ModuleId::Kind::kGnu) return error("is not a build ID");
  if (header.module_id && !Agree(*id, *header.module_id)) {
    return error(absl::StrCat(id->ToString(), " does not agree with the MODULE record's ID ",
                              header.module_id->ToString()));
  }
  header.code_id = *id;
  return absl::OkStatus();
}

}  // namespace

bool HasModuleRecord(Bytes head) { return FindModuleRecord(head).has_value(); }

absl::StatusOr<Header> ReadHeader(Bytes file) {
  const std::optional<ModuleRecord> module = FindModuleRecord(file);
  if (!module) return absl::InvalidArgumentError("this Breakpad file has no MODULE record");
  if (!absl::EqualsIgnoreCase(module->system, "Linux")) {
    return absl::InvalidArgumentError(
        absl::StrCat("this Breakpad file is for ", Printable(module->system.substr(0, 40)),
                     "; only Linux modules, which include Android's, are supported"));
  }
  Header header;
  header.architecture = ArchitectureOf(module->architecture);
  header.line = module->line;
  if (const absl::StatusOr<ModuleId> id = ModuleId::Parse(module->id); id.ok()) {
    header.module_id = *id;
  }
  absl::Status status;
  ForEachLine(file, [&](const Line& line) {
    if (line.number <= header.line) return true;
    Fields fields(line.text);
    if (!fields.Take("INFO")) return false;
    if (!fields.Take("CODE_ID")) return true;
    status = ReadCodeId(line, fields.Word(), header);
    return false;
  });
  if (!status.ok()) return status;
  return header;
}

}  // namespace telesym::breakpad
