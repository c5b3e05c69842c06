#include "core/identify/scanner.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "core/base/byte_reader.h"
#include "core/base/status_macros.h"
#include "core/elf/layout.h"
#include "core/elf/plt.h"
#include "core/elf/symbol_table.h"
#include "core/identify/branches.h"
#include "core/identify/code_map.h"
#include "core/index/builder.h"

namespace telesym::identify {
namespace {

using code_format::Branch;
using code_format::kBlockSize;

// Positions have 32 bits.
constexpr uint64_t kMaxCodeSize = uint64_t{3} << 30;

struct Piece {
  uint64_t address;
  Bytes bytes;
};

// By address, and with no overlap.
std::vector<Piece> PiecesOfCode(const elf::ElfFile& file) {
  std::vector<Piece> all;
  for (const elf::Section& section : file.sections()) {
    if (section.IsCode()) all.push_back({section.range.start, section.data});
  }
  for (const elf::LoadSegment& load : file.segments()) {
    if (!load.executable || !file.sections().empty()) continue;
    all.push_back(
        {load.address, Slice(file.bytes(), load.offset, load.file_size).value_or(Bytes())});
  }
  std::ranges::stable_sort(all, {}, &Piece::address);
  std::vector<Piece> pieces;
  uint64_t end = 0;
  for (const Piece& piece : all) {
    if (piece.address < end || piece.address + piece.bytes.size() <= piece.address) continue;
    pieces.push_back(piece);
    end = piece.address + piece.bytes.size();
  }
  return pieces;
}

// By start.
std::vector<AddressRange> FunctionsOf(const elf::ElfFile& file) {
  std::vector<AddressRange> functions;
  for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {
    const std::optional<elf::SymbolTable> table = elf::SymbolTable::Find(file, type);
    for (size_t i = 1; table && i < table->size(); ++i) {
      const std::optional<elf::SymbolTable::Entry> entry = table->At(i);
      if (!entry || entry->type != STT_FUNC || entry->code.size() == 0) continue;
      const uint64_t start = entry->value & CodeAddressMask(file.architecture());
      functions.push_back({start, start + entry->size});
    }
  }
  std::ranges::stable_sort(functions, {}, &AddressRange::start);
  return functions;
}

template <typename T>
absl::string_view BytesOf(const std::vector<T>& table) {
  return {reinterpret_cast<const char*>(table.data()), table.size() * sizeof(T)};
}

class MapWriter final : public BranchSink {
 public:
  explicit MapWriter(const elf::ElfFile& file) : file_(file), architecture_(file.architecture()) {
    elf::ForEachPltStub(file, [&](AddressRange stub, const elf::SymbolTable::Entry& symbol) {
      if (symbol.type != STT_FUNC || symbol.code.size() == 0) return;
      own_functions_[stub.start] = symbol.value & CodeAddressMask(architecture_);
    });
  }

  absl::StatusOr<std::string> Write() {
    const std::vector<Piece> pieces = PiecesOfCode(file_);
    RETURN_IF_ERROR(Place(pieces));
    const std::vector<AddressRange> functions = FunctionsOf(file_);
    for (size_t i = 0; i < pieces.size(); ++i) {
      range_ = ranges_[i];
      HashBlocks(pieces[i]);
      ScanByFunction(pieces[i], functions);
    }
    for (std::vector<Branch>* branches : {&calls_, &jumps_}) {
      if (std::ranges::is_sorted(*branches, {}, &Branch::position)) continue;
      std::ranges::stable_sort(*branches, {}, &Branch::position);
    }
    const std::vector<code_format::Header> header = {{
        .linked_at = elf::LoadAddress(file_).value_or(0),
        .architecture = static_cast<uint32_t>(architecture_),
        .range_count = static_cast<uint32_t>(ranges_.size()),
        .call_count = static_cast<uint32_t>(calls_.size()),
        .jump_count = static_cast<uint32_t>(jumps_.size()),
        .block_count = static_cast<uint32_t>(hashes_.size()),
        .padding = 0,
    }};
    return absl::StrCat(BytesOf(header), BytesOf(ranges_), BytesOf(calls_), BytesOf(jumps_),
                        BytesOf(hashes_), BytesOf(call_ends_), BytesOf(starts_));
  }

  void AddBranch(Kind kind, uint64_t end, std::optional<uint64_t> target) override {
    if (kind == Kind::kJump && target && function_.Contains(*target) && end <= function_.end)
      return;
    Branch branch = {PositionHere(end - 1), code_format::kIndirect};
    if (target) {
      const auto own = own_functions_.find(*target);
      const std::optional<uint32_t> position =
          code_format::PositionOf(ranges_, own != own_functions_.end() ? own->second : *target);
      // On ARM, that is what gives away most of what was misread.
      if (!position && architecture_ == Architecture::kArm) return;
      branch.target = position.value_or(code_format::kIndirect);
    }
    (kind == Kind::kCall ? calls_ : jumps_).push_back(branch);
    if (kind == Kind::kCall) SetBit(call_ends_, branch.position);
  }

  void AddInstruction(uint64_t start) override { SetBit(starts_, PositionHere(start)); }

 private:
  static void SetBit(std::vector<uint8_t>& bits, uint32_t position) {
    bits[position / 8] |= 1 << position % 8;
  }

  uint32_t PositionHere(uint64_t address) const {
    return range_.position + (address - range_.start);
  }

  absl::Status Place(std::span<const Piece> pieces) {
    uint64_t blocks = 0;
    uint64_t total = 0;
    for (const Piece& piece : pieces) {
      const uint64_t position = blocks * kBlockSize + piece.address % kBlockSize;
      total += piece.bytes.size();
      if (total > file_.bytes().size()) {
        return absl::InvalidArgumentError("its sections of code overlap in the file");
      }
      if (position + piece.bytes.size() > kMaxCodeSize) {
        return absl::ResourceExhaustedError("it has more code than the limit of 3 GiB");
      }
      ranges_.push_back({piece.address, static_cast<uint32_t>(piece.bytes.size()),
                         static_cast<uint32_t>(position)});
      blocks = (position + piece.bytes.size() + kBlockSize - 1) / kBlockSize;
    }
    if (ranges_.empty()) return absl::InvalidArgumentError("it holds no code");
    hashes_.resize(blocks);
    call_ends_.resize(blocks);
    if (code_format::HasInstructionStarts(architecture_)) starts_.resize(blocks);
    return absl::OkStatus();
  }

  void HashBlocks(const Piece& piece) {
    ByteReader reader(piece.bytes);
    reader.Skip(-piece.address % kBlockSize);
    while (reader.remaining() >= kBlockSize) {
      const uint32_t block = PositionHere(piece.address + reader.offset()) / kBlockSize;
      hashes_[block] = code_format::HashOfBlock(reader.U64());
    }
  }

  // Starting afresh at each symbol keeps data between functions from putting a sweep out of step.
  void ScanByFunction(const Piece& piece, std::span<const AddressRange> functions) {
    const uint64_t end = piece.address + piece.bytes.size();
    auto next = std::ranges::lower_bound(functions, piece.address, {}, &AddressRange::start);
    for (uint64_t start = piece.address; start < end;) {
      function_ = {};
      for (; next != functions.end() && next->start == start; ++next) function_ = *next;
      const uint64_t stop = next == functions.end() ? end : std::min(next->start, end);
      const Bytes code = piece.bytes.subspan(start - piece.address, stop - start);
      if (architecture_ == Architecture::kArm) {
        ScanArm(code, start, *this);
      } else if (architecture_ == Architecture::kArm64) {
        ScanArm64(code, start, *this);
      } else {
        ScanX86(code, start, architecture_ == Architecture::kX86_64, *this);
      }
      start = stop;
    }
  }

  const elf::ElfFile& file_;
  const Architecture architecture_;
  // Where each PLT stub leads, if the file defines the function itself.
  absl::flat_hash_map<uint64_t, uint64_t> own_functions_;
  // What is being scanned. The jumps within a known function are of no use to a vote.
  code_format::Range range_ = {};
  AddressRange function_;

  std::vector<code_format::Range> ranges_;
  std::vector<Branch> calls_;
  std::vector<Branch> jumps_;
  std::vector<uint16_t> hashes_;
  std::vector<uint8_t> call_ends_;
  std::vector<uint8_t> starts_;
};

}  // namespace

absl::Status WriteCodeMap(Bytes elf_file, const File& out) {
  ASSIGN_OR_RETURN(const elf::ElfFile file, elf::ElfFile::Open(elf_file));
  if (!CanMapCode(file.architecture())) {
    return absl::InvalidArgumentError("the calls of its architecture cannot be read");
  }
  ASSIGN_OR_RETURN(std::string map, MapWriter(file).Write());
  IndexBuilder builder;
  builder.Attach(Attachment::kCode, std::move(map));
  return builder.Finish(out);
}

}  // namespace telesym::identify
