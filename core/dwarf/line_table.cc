#include "core/dwarf/line_table.h"

#include <dwarf.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace telesym::dwarf {
namespace {

constexpr LineRow kInitialRow = {.address = 0, .file = 1, .line = 1, .column = 0};

// Android libraries are often built on Windows.
bool IsAbsolute(absl::string_view path) {
  return absl::StartsWith(path, "/") || absl::StartsWith(path, "\\\\") ||
         (path.size() > 2 && absl::ascii_isalpha(path[0]) && path[1] == ':' &&
          (path[2] == '/' || path[2] == '\\'));
}

// ".." stays, because folding it away is wrong where the folder before it is a symbolic link.
std::string Join(absl::string_view directory, absl::string_view path) {
  if (directory.empty() || IsAbsolute(path)) return std::string(path);
  while (absl::ConsumePrefix(&path, "./")) {
  }
  if (path.empty() || path == ".") return std::string(directory);
  return absl::StrCat(directory, absl::EndsWith(directory, "/") ? "" : "/", path);
}

}  // namespace

absl::StatusOr<LineTable> LineTable::Open(const Unit& owner) {
  const Unit& unit = owner.linked();
  LineTable table(unit);
  if (!unit.root()[kStmtList]) return table;
  const Sections& sections = unit.sections();
  Encoding& encoding = table.encoding_ = unit.header().encoding;
  ByteReader reader = sections.ReaderAt(sections.line, unit.root()[kStmtList].number);
  const uint64_t end = ReadInitialLength(reader, encoding);
  if (!reader.ok()) return absl::DataLossError("its line table runs past the end of .debug_line");
  reader = sections.ReaderAt(sections.line.first(end), reader.offset());
  const uint16_t version = reader.U16();
  if (version < 2 || version > 5) {
    return absl::DataLossError(
        absl::StrCat("its line table's version, ", version, ", is not 2 to 5"));
  }
  encoding.version = version;
  if (version >= 5) reader.Skip(2);  // The sizes of an address and a segment selector.
  const uint64_t header_size = reader.Unsigned(encoding.offset_size);
  table.program_ = reader;
  table.program_.Skip(header_size);
  table.instruction_size_ = reader.U8();
  reader.Skip(version >= 4 ? 2 : 1);  // Operations per instruction (for VLIW); default is_stmt.
  table.line_base_ = static_cast<int8_t>(reader.U8());
  table.line_range_ = reader.U8();
  table.opcode_base_ = reader.U8();
  table.operand_counts_ = reader.Take(table.opcode_base_ - 1);
  if (version >= 5) {
    table.directories_ = table.ReadEntries(reader);
    table.files_ = table.ReadEntries(reader);
  } else {
    table.ReadOldEntries(reader);
  }
  if (!reader.ok() || !table.program_.ok() || table.line_range_ == 0) {
    return absl::DataLossError("its line table's header is corrupt");
  }
  return table;
}

// Before DWARF 5, both lists count from 1, and directory 0 is the unit's.
void LineTable::ReadOldEntries(ByteReader& reader) {
  directories_.emplace_back();
  for (auto path = reader.CString(); !path.empty(); path = reader.CString()) {
    directories_.push_back({path});
  }
  files_.emplace_back();
  for (auto path = reader.CString(); !path.empty(); path = reader.CString()) {
    files_.push_back({path, reader.Uleb()});
    reader.Uleb();  // Its time.
    reader.Uleb();  // Its size.
  }
}

std::vector<LineTable::Entry> LineTable::ReadEntries(ByteReader& reader) const {
  std::vector<std::pair<uint64_t, uint16_t>> fields(reader.U8());
  for (auto& [content, form] : fields) {
    content = reader.Uleb();
    form = reader.Uleb();
  }
  const uint64_t count = reader.Uleb();
  if (count > reader.remaining()) reader.Fail();
  std::vector<Entry> entries;
  while (entries.size() < count && reader.ok()) {
    Entry& entry = entries.emplace_back();
    for (const auto& [content, form] : fields) {
      const Value value = ReadValue(reader, form, encoding_);
      if (content == DW_LNCT_directory_index) entry.directory = value.number;
      if (content != DW_LNCT_path) continue;
      entry.path = value.form == DW_FORM_string
                       ? StringAt(unit_->sections().line, value.number).value_or("")
                       : unit_->String(value).value_or("");
    }
  }
  return entries;
}

std::string LineTable::Path(uint64_t file) const {
  if (file >= files_.size() || files_[file].path.empty()) return "";
  const Entry& entry = files_[file];
  if (entry.directory >= directories_.size()) return std::string(entry.path);
  absl::string_view base = unit_->String(unit_->root()[kCompDir]).value_or("");
  // From DWARF 5 on, directory 0 is the compilation directory itself.
  if (!directories_[0].path.empty() && (entry.directory == 0 || base.empty())) {
    base = directories_[0].path;
  }
  if (entry.directory == 0) return Join(base, entry.path);
  return Join(Join(base, directories_[entry.directory].path), entry.path);
}

std::array<LineTable::Effect, 256> LineTable::Effects() const {
  std::array<Effect, 256> effects;
  // Special opcodes count through the lines first, and then through the addresses.
  uint32_t address = 0;
  int line = 0;
  for (int opcode = opcode_base_; opcode < 256; ++opcode) {
    effects[opcode] = {address, static_cast<int16_t>(line_base_ + line), true, false};
    if (++line == line_range_) {
      line = 0;
      address += instruction_size_;
    }
  }
  for (int opcode = 0; opcode < opcode_base_; ++opcode) {
    if (opcode == DW_LNS_copy) {
      effects[opcode].adds_row = true;
    } else if (opcode == DW_LNS_const_add_pc) {
      effects[opcode].address = effects[255].address;
    } else {
      effects[opcode].has_operands = opcode <= DW_LNS_set_column ||
                                     opcode == DW_LNS_fixed_advance_pc ||
                                     operand_counts_[opcode - 1] != 0;
    }
  }
  return effects;
}

absl::Status LineTable::ReadSequences(const AddressSet& code) {
  if (program_.AtEnd()) return absl::OkStatus();
  const std::array<Effect, 256> effects = Effects();
  ByteReader reader = program_;
  rows_.resize(reader.remaining() / 8 + 1);
  LineRow row = kInitialRow;
  uint64_t last_address = 0;
  while (!reader.AtEnd()) {
    const uint8_t opcode = reader.U8();
    const Effect effect = effects[opcode];
    if (effect.has_operands) {
      row = RunOpcodeWithOperands(opcode, reader, row, code);
      continue;
    }
    // Opcodes come in no order that a processor could predict, so this takes no branch on them. A
    // row replaces one at the same address, unless that opens its sequence.
    row.address += effect.address;
    row.line += effect.line;
    if (row_count_ == rows_.size()) rows_.resize(2 * row_count_);
    const size_t slot =
        row_count_ - (size_t{effect.adds_row} & size_t{row.address == last_address} &
                      size_t{row_count_ > sequence_start_ + 1});
    rows_[slot] = row;
    row_count_ = slot + size_t{effect.adds_row};
    last_address = effect.adds_row ? row.address : last_address;
  }
  std::ranges::stable_sort(sequences_, {}, [](const LineSequence& s) { return s.range.start; });
  if (reader.ok()) return absl::OkStatus();
  sequences_.clear();
  return absl::DataLossError("its line program is cut short or corrupt");
}

inline LineRow LineTable::RunOpcodeWithOperands(uint8_t opcode, ByteReader& reader, LineRow row,
                                                const AddressSet& code) {
  if (opcode == DW_LNS_set_column) [[likely]] {
    row.column = reader.Uleb();
  } else if (opcode == DW_LNS_advance_line) {
    row.line += static_cast<uint32_t>(reader.Sleb());
  } else if (opcode == DW_LNS_set_file) {
    row.file = reader.Uleb();
  } else if (opcode == DW_LNS_advance_pc) {
    row.address += reader.Uleb() * instruction_size_;
  } else if (opcode == DW_LNS_fixed_advance_pc) {
    row.address += reader.U16();
  } else if (opcode == 0) {
    row = RunExtendedOpcode(reader, row, code);
  } else {
    for (int i = 0; i < operand_counts_[opcode - 1]; ++i) reader.Uleb();
  }
  return row;
}

LineRow LineTable::RunExtendedOpcode(ByteReader& reader, LineRow row, const AddressSet& code) {
  ByteReader operands(reader.Take(reader.Uleb()), unit_->sections().order);
  if (operands.AtEnd()) return row;
  switch (operands.U8()) {
    case DW_LNE_end_sequence:
      EndSequence(row.address, code);
      row = kInitialRow;
      break;
    case DW_LNE_set_address:
      row.address = operands.Unsigned(operands.remaining()) - unit_->sections().address_bias;
      break;
    case DW_LNE_define_file: {
      const absl::string_view path = operands.CString();
      files_.push_back({path, operands.Uleb()});
      break;
    }
    default:
      break;
  }
  if (!operands.ok()) reader.Fail();
  return row;
}

void LineTable::EndSequence(uint64_t end, const AddressSet& code) {
  const auto first = static_cast<uint32_t>(sequence_start_);
  const std::span<const LineRow> rows = std::span(rows_).first(row_count_).subspan(first);
  const AddressRange range = {rows.empty() ? end : rows.front().address, end};
  const AddressRange* holder = code.Find(range.start);
  if (holder == nullptr || range.start >= end ||
      IsTombstone(range.start + unit_->sections().address_bias, encoding_) ||
      !std::ranges::is_sorted(rows, {}, &LineRow::address)) {
    row_count_ = first;
    return;
  }
  sequences_.push_back(
      {{range.start, std::min(end, holder->end)}, first, static_cast<uint32_t>(rows.size())});
  sequence_start_ = row_count_;
}

}  // namespace telesym::dwarf
