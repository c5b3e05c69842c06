// The layouts are those of pcHeader, moduledata, _func and inlinedCall in Go's package runtime.

#include "core/golang/table.h"

#include <array>

#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"

namespace telesym::golang {
namespace {

// In the order of Table::Version.
constexpr auto kMagics = std::to_array<uint32_t>({0xfffffffa, 0xfffffff0, 0xfffffff1});
constexpr uint32_t kMagicBefore116 = 0xfffffffb;
// The header's words follow the magic, two zeros, and the sizes of an instruction and a pointer.
constexpr uint64_t kHeaderWordsOffset = 8;
constexpr uint64_t kMaxHeaderSize = 128;

// Which of a function's tables of values, and which of its data, describe inlined calls.
constexpr uint32_t kInlineIndexTable = 2;
constexpr uint32_t kInlineTreeData = 3;

// The module data has no mark, but starts with pointers to the table's header and to its names,
// which follow the header. A program that is embedded in another does not point at itself so.
std::optional<uint64_t> FindModuleData(const Image& image) {
  const uint64_t step = image.pointer_size;
  for (const Image::Part& part : image.parts) {
    if (!part.writable) continue;
    for (uint64_t offset = -part.address % step; offset < part.bytes.size(); offset += step) {
      const uint64_t address = part.address + offset;
      const uint64_t header = image.Word(address);
      if (header == 0) continue;
      const uint64_t names = image.Word(address, 1) - header;
      if (names == 0 || names > kMaxHeaderSize) continue;
      const uint32_t magic = image.ReaderAt(header).U32();
      const uint64_t field = magic == kMagics[0] ? 2 : 3;
      if (magic >> 8 == 0xffffff && image.Word(header + kHeaderWordsOffset, field) == names) {
        return address;
      }
    }
  }
  return std::nullopt;
}

// No string is the tail of another, so an offset into the middle of one is damage.
bool StartsString(Bytes strings, uint32_t offset) {
  return offset < strings.size() && strings[offset] != 0 &&
         (offset == 0 || strings[offset - 1] == 0);
}

absl::Status Damaged(absl::string_view cause) {
  return absl::DataLossError(absl::StrCat("Go's function table is damaged: ", cause));
}

}  // namespace

absl::StatusOr<Table> Table::Find(const Image& image, std::optional<uint64_t> address) {
  const std::optional<uint64_t> module = FindModuleData(image);
  if (module) address = image.Word(*module);
  if (!address) {
    return absl::NotFoundError(
        "Go's function table cannot be found: it is damaged, or from before Go 1.16");
  }
  Table table(image);
  RETURN_IF_ERROR(table.ReadHeader(*address));
  if (table.version_ == Version::k116) return table;
  if (module) table.ReadModuleData(*module);
  if (table.text_ == 0) return Damaged("the module data, which says where the code is, is lost");
  return table;
}

absl::Status Table::ReadHeader(uint64_t address) {
  const Bytes bytes = image_->From(address);
  ByteReader header(bytes, image_->order);
  const uint32_t magic = header.U32();
  const auto* known = std::ranges::find(kMagics, magic);
  if (known == kMagics.end()) {
    return absl::UnimplementedError(absl::StrFormat(
        "Go's function table is %s (magic %#x); those of Go 1.16 to 1.26 can be read",
        magic == kMagicBefore116 ? "too old" : "of an unknown version", magic));
  }
  version_ = static_cast<Version>(known - kMagics.begin());
  header.Skip(2);
  instruction_size_ = header.U8();
  const uint64_t word = header.U8();
  if (word != image_->pointer_size || !std::has_single_bit(instruction_size_) ||
      instruction_size_ > 4) {
    return Damaged("its header does not fit the architecture");
  }
  function_count_ = header.Unsigned(word);
  header.Skip(word);  // The number of files.
  if (version_ != Version::k116) {
    text_ = image_->Word(address + header.offset());
    header.Skip(word);
  }
  uint64_t start = header.Unsigned(word);
  for (Bytes* part : {&names_, &unit_files_, &paths_, &values_}) {
    const uint64_t end = header.Unsigned(word);
    const std::optional<Bytes> slice = Slice(bytes, start, end - start);
    if (!slice || !header.ok()) return Damaged("its parts are out of order or outside the file");
    *part = *slice;
    start = end;
  }
  entries_ = address + start;
  if (function_count_ >= (bytes.size() - start) / 8) return Damaged("it has too many functions");
  return absl::OkStatus();
}

void Table::ReadModuleData(uint64_t address) {
  constexpr uint64_t kMinPc = 20;
  constexpr uint64_t kText = 22;
  const uint64_t text = image_->Word(address, kText);
  if (image_->Word(address, kMinPc) != text + EntryField(0, 0)) return;
  // Go 1.20 put two words before `gofunc`. Go 1.26 put one after it, and left the header's start of
  // the code zero.
  const uint64_t gofunc = version_ == Version::k118 ? 38 : 40;
  const uint64_t section_map = gofunc + (text_ == 0 ? 2 : 1);
  text_ = text;
  function_data_ = image_->Word(address, gofunc);

  constexpr uint64_t kMaxSections = 1024;
  const uint64_t sections = image_->Word(address, section_map);
  const uint64_t count = image_->Word(address, section_map + 1);
  if (count > kMaxSections || image_->Word(sections, 2) != text) return;
  for (uint64_t i = 0; i < count; ++i) {
    text_sections_.push_back({image_->Word(sections, 3 * i), image_->Word(sections, 3 * i + 2)});
  }
  std::ranges::stable_sort(text_sections_, {}, &TextSection::offset);
}

// An entry is a function's start and the offset of its record. One more holds the end of the code.
uint64_t Table::EntryField(uint64_t index, uint64_t field) const {
  if (version_ == Version::k116) return image_->Word(entries_, 2 * index + field);
  return image_->ReaderAt(entries_ + 4 * (2 * index + field)).U32();
}

uint64_t Table::CodeAddress(uint64_t entry) const {
  const auto after = std::ranges::upper_bound(text_sections_, entry, {}, &TextSection::offset);
  if (after == text_sections_.begin()) return text_ + entry;
  return after[-1].address + (entry - after[-1].offset);
}

// Pairs of a zigzag change in the value and a count of instructions, until a change of zero.
std::optional<PcValues> Table::ReadValues(uint32_t offset, uint64_t limit) const {
  if (offset == 0) return PcValues();
  ByteReader reader(values_);
  reader.Seek(offset);
  std::vector<PcValues::Step> steps;
  uint32_t value = UINT32_MAX;
  uint64_t end = 0;
  while (true) {
    constexpr uint64_t kMaxPairSize = 10;
    const uint64_t before = reader.offset();
    const auto change = static_cast<uint32_t>(reader.Uleb());
    if (change == 0 && !steps.empty()) break;
    value += -(change & 1) ^ (change >> 1);
    end += static_cast<uint32_t>(reader.Uleb()) * instruction_size_;
    if (!reader.ok() || end > limit || steps.size() > limit ||
        reader.offset() - before > kMaxPairSize) {
      return std::nullopt;
    }
    steps.push_back({static_cast<uint32_t>(end), static_cast<int32_t>(value)});
  }
  if (!reader.ok()) return std::nullopt;
  return PcValues(std::move(steps));
}

// A record repeats its function's start, which confirms the entry.
std::optional<uint64_t> Table::RecordAddress(uint64_t index) const {
  const uint64_t address = entries_ + EntryField(index, 1);
  const uint64_t start =
      version_ == Version::k116 ? image_->Word(address) : image_->ReaderAt(address).U32();
  return start == EntryField(index, 0) ? std::optional(address) : std::nullopt;
}

std::optional<Function> Table::ReadFunction(uint64_t index, uint64_t& end) const {
  const std::optional<uint64_t> address = RecordAddress(index);
  if (!address || (index + 1 < function_count_ && !RecordAddress(index + 1))) return std::nullopt;
  const AddressRange range = {CodeAddress(EntryField(index, 0)),
                              CodeAddress(EntryField(index + 1, 0))};
  const AddressRange* code = image_->code.Find(range.start);
  if (code == nullptr || range.start < end || range.end < range.start) return std::nullopt;
  const uint64_t size = std::min<uint64_t>({range.size(), code->end - range.start,
                                            image_->From(range.start).size(), uint64_t{INT32_MAX}});
  end = range.start + size;

  Function function;
  function.range = {range.start, end};
  ByteReader record = image_->ReaderAt(*address);
  const bool absolute = version_ == Version::k116;
  record.Skip(absolute ? image_->pointer_size : 4);
  function.name = record.U32();
  record.Skip(12);  // The arguments' size, the deferred return and the stack pointer's table.
  const uint32_t file_table = record.U32();
  const uint32_t line_table = record.U32();
  const uint32_t table_count = record.U32();
  function.first_file = record.U32();
  if (version_ == Version::k120) function.declaration_line = record.U32();
  record.Skip(3);
  const uint8_t data_count = record.U8();
  ByteReader tables(record.Take(uint64_t{4} * table_count), image_->order);
  tables.Skip(uint64_t{4} * kInlineIndexTable);
  const uint32_t call_table = tables.U32();

  if (data_count > kInlineTreeData && absolute) {
    const uint64_t data = *address + record.offset();
    function.inline_tree = image_->Word(data + -data % image_->pointer_size, kInlineTreeData);
  } else if (data_count > kInlineTreeData) {
    record.Skip(uint64_t{4} * kInlineTreeData);
    const uint32_t offset = record.U32();
    if (offset != UINT32_MAX && function_data_ != 0) function.inline_tree = function_data_ + offset;
  }
  for (const auto& [offset, out] :
       {std::pair(file_table, &function.files), std::pair(line_table, &function.lines),
        std::pair(call_table, &function.calls)}) {
    std::optional<PcValues> values = ReadValues(offset, size);
    if (!values || !record.ok()) return std::nullopt;
    *out = *std::move(values);
  }
  return function;
}

std::optional<InlinedCall> Table::ReadCall(const Function& function, int32_t index) const {
  if (function.inline_tree == 0) return std::nullopt;
  const bool compact = version_ == Version::k120;
  ByteReader record = image_->ReaderAt(function.inline_tree);
  record.Skip(static_cast<uint64_t>(index) * (compact ? 16 : 20) + (compact ? 4 : 12));
  InlinedCall call = {};
  call.name = record.U32();
  call.site = record.U32();
  if (compact) call.declaration_line = record.U32();
  // A caller is listed before its callees.
  if (!record.ok() || !StartsString(names_, call.name) || call.site >= function.lines.size() ||
      function.calls.At(call.site).value >= index) {
    return std::nullopt;
  }
  return call;
}

std::optional<absl::string_view> Table::Name(uint32_t name) const {
  return StartsString(names_, name) ? StringAt(names_, name) : std::nullopt;
}

std::optional<uint32_t> Table::FileKey(const Function& function, int32_t file) const {
  ByteReader reader(unit_files_, image_->order);
  reader.Seek(4 * (uint64_t{function.first_file} + static_cast<uint32_t>(file)));
  const uint32_t key = reader.U32();
  return reader.ok() ? std::optional(key) : std::nullopt;
}

std::optional<absl::string_view> Table::Path(uint32_t key) const {
  return StartsString(paths_, key) ? StringAt(paths_, key) : std::nullopt;
}

}  // namespace telesym::golang
