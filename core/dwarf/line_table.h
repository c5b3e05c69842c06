// A unit's table in .debug_line: its files, and its rows kept in their sequences.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/address.h"
#include "core/dwarf/unit.h"

namespace telesym::dwarf {

struct LineRow {
  uint64_t address;
  uint32_t file;
  uint32_t line;
  uint32_t column;

  bool operator==(const LineRow&) const = default;
};

// The rows of one contiguous piece of code, by address. Of several rows at one address, the last
// describes it. Sequences may overlap where a linker folded functions.
struct LineSequence {
  AddressRange range;
  uint32_t first_row;
  uint32_t row_count;
};

class LineTable {
 public:
  // Reads the header. A unit without a table gets an empty one. `owner` must outlive it.
  static absl::StatusOr<LineTable> Open(const Unit& owner);

  // An empty table.
  explicit LineTable(const Unit& unit) : unit_(&unit), program_(Bytes()) {}

  // Runs the line program, and keeps the sequences that lie in `code`.
  absl::Status ReadSequences(const AddressSet& code);

  // By start address.
  const std::vector<LineSequence>& sequences() const { return sequences_; }
  std::span<const LineRow> RowsOf(const LineSequence& sequence) const {
    return {rows_.data() + sequence.first_row, sequence.row_count};
  }

  size_t file_count() const { return files_.size(); }
  // Joined with its directory and the unit's. Empty if there is no such file.
  std::string Path(uint64_t file) const;

 private:
  struct Entry {
    absl::string_view path;
    uint64_t directory = 0;
  };

  void ReadOldEntries(ByteReader& reader);
  std::vector<Entry> ReadEntries(ByteReader& reader) const;
  // What an opcode with no operands does.
  struct Effect {
    uint32_t address = 0;
    int16_t line = 0;
    bool adds_row = false;
    bool has_operands = false;
  };
  std::array<Effect, 256> Effects() const;
  // Each takes the state of the line program and gives the next.
  LineRow RunOpcodeWithOperands(uint8_t opcode, ByteReader& reader, LineRow row,
                                const AddressSet& code);
  LineRow RunExtendedOpcode(ByteReader& reader, LineRow row, const AddressSet& code);
  void EndSequence(uint64_t end, const AddressSet& code);

  const Unit* unit_;
  Encoding encoding_;
  uint8_t instruction_size_ = 1;
  int8_t line_base_ = 0;
  uint8_t line_range_ = 1;
  uint8_t opcode_base_ = 1;
  Bytes operand_counts_;
  ByteReader program_;
  std::vector<Entry> directories_;
  std::vector<Entry> files_;
  std::vector<LineRow> rows_;  // With room to spare after the first row_count_.
  size_t row_count_ = 0;
  size_t sequence_start_ = 0;  // The first row of the sequence being read.
  std::vector<LineSequence> sequences_;
};

}  // namespace telesym::dwarf
