#include "core/dex/methods.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace telesym::dex {
namespace {

constexpr uint64_t kUnitSize = 2;
constexpr size_t kMaxStringSize = 16 << 10;

// Items may share or overlap their bytes, so work is counted against the file's size. A byte of a
// name costs 1.
constexpr uint64_t kBudgetPerByte = 32;
constexpr uint64_t kLeastBudget = 1 << 20;
constexpr uint64_t kCostOfByteRead = 8;

// The line from the dex pc `pc` on.
struct Position {
  uint32_t pc;
  uint32_t line;
};
using Positions = std::vector<Position>;

// Of several entries at one pc, ART takes the first for that pc and the last for those after it.
class PositionList {
 public:
  void Add(uint32_t pc, uint32_t line) {
    const bool repeated = std::exchange(last_pc_, pc) == pc;
    if (repeated) ++pc;
    if (!positions_.empty() && positions_.back().pc == pc) positions_.pop_back();
    positions_.push_back({pc, line});
  }

  Positions Finish() { return std::move(positions_); }

 private:
  Positions positions_;
  std::optional<uint32_t> last_pc_;
};

// Runs a debug_info_item. Nothing if it is damaged.
std::optional<Positions> ReadPositions(ByteReader& reader) {
  enum Opcode {
    kEnd,
    kAdvancePc,
    kAdvanceLine,
    kStartLocal,
    kStartLocalExtended,
    kEndLocal,
    kRestartLocal,
    kPrologueEnd,
    kEpilogueBegin,
    kSetFile,  // ART's stack traces ignore it, and name the class's file.
    kFirstSpecial,
  };
  constexpr uint8_t kOperandCounts[kFirstSpecial] = {0, 0, 0, 3, 4, 1, 1, 0, 0, 1};
  constexpr int kLineBase = -4;
  constexpr int kLineRange = 15;
  constexpr uint64_t kMaxPc = uint64_t{1} << 31;

  PositionList list;
  uint64_t pc = 0;
  auto line = static_cast<uint32_t>(reader.Uleb());
  for (uint64_t names = reader.Uleb(); names > 0 && reader.ok(); --names) reader.Uleb();
  for (int opcode = reader.U8(); opcode != kEnd; opcode = reader.U8()) {
    if (opcode >= kFirstSpecial) {
      pc += (opcode - kFirstSpecial) / kLineRange;
      line += kLineBase + (opcode - kFirstSpecial) % kLineRange;
      if (pc > kMaxPc) return std::nullopt;
      list.Add(pc, line);
    } else if (opcode == kAdvancePc) {
      pc += std::min(reader.Uleb(), kMaxPc + 1);
    } else if (opcode == kAdvanceLine) {
      line += static_cast<uint32_t>(reader.Sleb());
    } else {
      for (int i = 0; i < kOperandCounts[opcode]; ++i) reader.Uleb();
    }
  }
  return reader.ok() ? std::optional(list.Finish()) : std::nullopt;
}

// Modified UTF-8 spells a character past U+FFFF as two surrogates of three bytes each. A mapping
// has it in plain UTF-8.
void AppendUtf8(absl::string_view text, std::string& out) {
  for (size_t at = text.find('\xed'); at != absl::string_view::npos; at = text.find('\xed')) {
    const Bytes b = AsBytes(text.substr(at, 6));
    const bool pair = b.size() == 6 && b[1] >> 4 == 0xa && b[3] == 0xed && b[4] >> 4 == 0xb;
    out.append(text.data(), pair ? at : at + 1);
    text.remove_prefix(pair ? at + 6 : at + 1);
    if (!pair) continue;
    const uint32_t code =
        0x10000 + ((b[1] & 0xf) << 16 | (b[2] & 0x3f) << 10 | (b[4] & 0xf) << 6 | (b[5] & 0x3f));
    out.push_back(static_cast<char>(0xf0 | code >> 18));
    for (const int shift : {12, 6, 0})
      out.push_back(static_cast<char>(0x80 | (code >> shift & 0x3f)));
  }
  out.append(text.data(), text.size());
}

struct Method {
  const DexFile* dex;
  AddressRange code;
  uint32_t index;
  uint32_t debug_info;  // An offset, or 0.
  uint32_t file;
};

class MethodReader {
 public:
  MethodReader(uint64_t file_size, IndexBuilder& builder)
      : builder_(builder), budget_(kLeastBudget + kBudgetPerByte * file_size) {}

  void ListMethods(const DexFile& dex) {
    for (uint32_t i = 0; i < dex.Count(DexFile::kClasses) && Spend(32 * kCostOfByteRead); ++i) {
      ByteReader record = dex.Record(DexFile::kClasses, i);
      record.Skip(16);  // Type, access, superclass and interfaces.
      const uint32_t source_file = record.U32();
      record.Skip(4);  // Annotations.
      if (const uint32_t members = record.U32(); members != 0) ListClass(dex, source_file, members);
    }
  }

  std::vector<std::string> AddAll() {
    std::ranges::stable_sort(methods_, {}, [](const Method& m) { return m.code.start; });
    AddressRange last = {0, 0};
    for (const Method& method : methods_) {
      if (budget_ == 0) break;
      if (method.code.start == last.start) {
        builder_.MarkFolded(last.start);
      } else if (method.code.start < last.end) {
        ++damaged_methods_;
      } else {
        last = method.code;
        Add(method);
      }
    }
    std::vector<std::string> warnings;
    const auto warn = [&](uint64_t count, absl::string_view what) {
      if (count != 0) warnings.push_back(absl::StrCat("damaged ", what, " left out: ", count));
    };
    warn(damaged_classes_, "classes");
    warn(damaged_methods_, "methods");
    warn(damaged_lines_, "line tables");
    if (budget_ == 0) {
      warnings.emplace_back("methods are left out: its names and tables overlap beyond all reason");
    }
    return warnings;
  }

 private:
  bool Spend(uint64_t cost) {
    budget_ -= std::min(cost, budget_);
    return budget_ != 0;
  }

  bool AppendString(const DexFile& dex, uint64_t index, std::string& out) {
    const std::optional<absl::string_view> text = dex.String(index, kMaxStringSize);
    if (!Spend(text ? text->size() + 1 : kMaxStringSize) || !text) return false;
    AppendUtf8(*text, out);
    return true;
  }

  bool AppendType(const DexFile& dex, uint32_t index, std::string& out) {
    ByteReader type = dex.Record(DexFile::kTypes, index);
    const uint32_t descriptor = type.U32();
    return type.ok() && AppendString(dex, descriptor, out);
  }

  // As in "(ILa/B;)V".
  bool AppendPrototype(const DexFile& dex, uint32_t index, std::string& out) {
    ByteReader proto = dex.Record(DexFile::kProtos, index);
    proto.Skip(4);  // The short form.
    const uint32_t result = proto.U32();
    out += '(';
    if (const uint32_t parameters = proto.U32(); parameters != 0) {
      ByteReader list = dex.At(parameters);
      for (uint32_t left = list.U32(); left > 0 && list.ok(); --left) {
        if (!AppendType(dex, list.U16(), out)) return false;
      }
      if (!list.ok()) return false;
    }
    out += ')';
    return proto.ok() && AppendType(dex, result, out);
  }

  std::optional<IndexBuilder::NameId> NameOf(const Method& method) {
    const DexFile& dex = *method.dex;
    ByteReader id = dex.Record(DexFile::kMethods, method.index);
    const uint16_t owner = id.U16();
    const uint16_t proto = id.U16();
    std::string type;
    std::string name;
    if (!AppendString(dex, id.U32(), name) || !id.ok() || !AppendType(dex, owner, type)) return {};
    std::string linkage = absl::StrCat(type, "->", name);
    if (!AppendPrototype(dex, proto, linkage)) return {};
    std::ranges::replace(type, '/', '.');
    const absl::string_view dotted = absl::StripSuffix(absl::StripPrefix(type, "L"), ";");
    return builder_.AddName(linkage, absl::StrCat(dotted, ".", name), 0);
  }

  void ListClass(const DexFile& dex, uint32_t source_file, uint32_t offset) {
    std::string path;
    if (source_file < dex.Count(DexFile::kStrings)) AppendString(dex, source_file, path);
    const uint32_t file = builder_.AddFile(path);
    const size_t listed = methods_.size();
    ByteReader reader = dex.At(offset);
    const uint64_t available = reader.remaining();
    const uint64_t field_counts[] = {reader.Uleb(), reader.Uleb()};   // Static and instance.
    const uint64_t method_counts[] = {reader.Uleb(), reader.Uleb()};  // Direct and virtual.
    for (uint64_t left : field_counts) {
      for (; left > 0 && reader.ok(); --left) {
        reader.Uleb();  // Index.
        reader.Uleb();  // Access.
      }
    }
    for (uint64_t left : method_counts) {
      for (uint32_t index = 0; left > 0 && reader.ok(); --left) {
        index += reader.Uleb();
        reader.Uleb();  // Access.
        if (const uint64_t code = reader.Uleb(); code != 0) ListMethod(dex, index, code, file);
      }
    }
    Spend((available - reader.remaining()) * kCostOfByteRead);
    if (reader.ok()) return;
    methods_.resize(listed);
    ++damaged_classes_;
  }

  void ListMethod(const DexFile& dex, uint32_t index, uint64_t offset, uint32_t file) {
    ByteReader item = dex.At(offset);
    item.Skip(8);  // Counts of registers and try blocks.
    const uint32_t debug_info = item.U32();
    const uint64_t size = item.U32() * kUnitSize;
    const uint64_t start = dex.data_offset() + item.offset();
    item.Skip(size);
    if (item.ok() && size != 0) {
      methods_.push_back({&dex, {start, start + size}, index, debug_info, file});
    } else {
      ++damaged_methods_;
    }
  }

  // R8 gives thousands of methods one table, so each is read once.
  const std::optional<Positions>& PositionsOf(const Method& method) {
    const uint64_t key = method.debug_info == 0 ? 0 : method.dex->data_offset() + method.debug_info;
    const auto [entry, added] = positions_.try_emplace(key, Positions());
    if (added && key != 0) {
      ByteReader reader = method.dex->At(method.debug_info);
      const uint64_t available = reader.remaining();
      entry->second = ReadPositions(reader);
      Spend((available - reader.remaining()) * kCostOfByteRead);
      if (!entry->second) ++damaged_lines_;
    }
    return entry->second;
  }

  void Add(const Method& method) {
    const std::optional<IndexBuilder::NameId> name = NameOf(method);
    const std::optional<uint32_t> scope =
        name ? builder_.BeginFunction(*name, method.code) : std::nullopt;
    if (!scope) {
      ++damaged_methods_;
      return;
    }
    builder_.AddRow(method.code.start, *scope, {method.file, 0, 0});
    const std::optional<Positions>& positions = PositionsOf(method);
    if (!positions) return;
    if (positions->empty()) builder_.Mark(index_format::kLineIsPc);
    for (const auto& [pc, line] : *positions) {
      const uint64_t address = method.code.start + pc * kUnitSize;
      if (address >= method.code.end) break;
      builder_.AddRow(address, *scope, {method.file, line, 0});
    }
  }

  IndexBuilder& builder_;
  uint64_t budget_;
  std::vector<Method> methods_;
  absl::flat_hash_map<uint64_t, std::optional<Positions>> positions_;
  uint64_t damaged_classes_ = 0;
  uint64_t damaged_methods_ = 0;
  uint64_t damaged_lines_ = 0;
};

}  // namespace

std::vector<std::string> AddMethods(std::span<const DexFile> files, uint64_t file_size,
                                    IndexBuilder& builder) {
  MethodReader reader(file_size, builder);
  for (const DexFile& dex : files) reader.ListMethods(dex);
  return reader.AddAll();
}

}  // namespace telesym::dex
