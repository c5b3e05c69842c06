// The records of an index file, as they lie on disk. docs/index-format.md draws the whole.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/base/address.h"
#include "core/base/architecture.h"

namespace telesym {

// Ordered from poorest to richest.
enum class SymbolSource : uint8_t {
  kNone,
  kR8Mapping,
  kDex,
  kDynamicSymbols,
  kKallsyms,
  kSymbolTable,
  kGoTables,
  kBreakpad,
  kGsym,
  kDwarf,
};

// What an index's addresses count from, where its files do not give addresses as linked.
enum class AddressBase : uint8_t {
  kLinked,
  kLoadAddress,  // The lowest load segment's address, which is 0 in position-independent code.
  kStext,        // Only the distance from Properties::kernel_stext means anything.
};

enum class LayoutSource : uint8_t { kNone, kBinary, kInferred, kBinariesDisagree };

// A file, line and column in 64 bits. Zero means unknown, and a line or column that does not fit
// becomes unknown rather than wrong.
class [[gnu::packed]] SourcePosition {
 public:
  static constexpr uint32_t kMaxFile = (1 << 22) - 1;
  static constexpr uint32_t kMaxLine = (1 << 26) - 1;
  static constexpr uint32_t kMaxColumn = (1 << 16) - 1;

  SourcePosition() = default;
  SourcePosition(uint32_t file, uint64_t line, uint64_t column)
      : bits_(uint64_t{file} << 42 | (line <= kMaxLine ? line : 0) << 16 |
              (column <= kMaxColumn ? column : 0)) {}

  uint32_t file() const { return bits_ >> 42; }
  uint32_t line() const { return bits_ >> 16 & kMaxLine; }
  uint32_t column() const { return bits_ & kMaxColumn; }
  bool operator==(SourcePosition other) const { return bits_ == other.bits_; }

 private:
  uint64_t bits_ = 0;
};

// The most frames that one address may have.
inline constexpr int kMaxInlineDepth = 512;

// Bytes that an index carries for another reader, which checks them.
enum class Attachment : uint8_t {
  kMapping,  // For core/r8.
  kCode,     // For core/identify.
};
inline constexpr int kAttachmentCount = 2;

namespace index_format {

inline constexpr std::array<char, 8> kMagic = {'T', 'S', 'Y', 'M', 'I', 'D', 'X', '\n'};
inline constexpr uint32_t kVersion = 1;

enum Section {
  kRegions,       // Region, by address.
  kPages,         // uint32_t: the first row that starts in or after each page, then the row count.
  kRowStarts,     // uint16_t: each row's offset in its page, then kSearchWidth of padding.
  kRows,          // Row, by address.
  kScopes,        // Scope; a caller comes before its callees.
  kFunctions,     // Function.
  kFiles,         // StringRef into kStrings. File 0 is "".
  kStrings,       // char.
  kDisplayNames,  // StringRef into kDisplayStrings, for each function; empty if as its name.
  kDisplayStrings,  // char.
  kSegments,        // Segment: the executable ones.
  kWarnings,        // StringRef into kStrings.
  kAttachments,     // The first of one section for each Attachment.
  kSectionCount = kAttachments + kAttachmentCount,
};

// Sections start at multiples of this.
inline constexpr size_t kAlignment = 64;
// A page of at most this many rows is searched in one fixed-width step.
inline constexpr uint32_t kSearchWidth = 16;
inline constexpr uint32_t kMaxPageShift = 16;

// What an index says of its build as a whole.
struct Properties {
  uint64_t kernel_stext = 0;  // The linked address of `_stext`; 0 if not a kernel.
  Architecture architecture = Architecture::kOther;
  SymbolSource symbol_source = SymbolSource::kNone;
  LayoutSource layout_source = LayoutSource::kNone;
  uint8_t has_names = 0;
  uint8_t has_lines = 0;
  uint8_t has_inlined_frames = 0;
  AddressBase address_base = AddressBase::kLinked;
  uint8_t padding = 0;
};

struct Extent {
  uint64_t offset;
  uint64_t size;
};

struct Header {
  std::array<char, 8> magic;
  uint64_t checksum;  // XXH3-64 of all the bytes after this field.
  uint32_t version;
  uint32_t page_shift;
  Properties properties;
  std::array<Extent, kSectionCount> sections;
};

inline constexpr size_t kChecksummedFrom = offsetof(Header, version);

// A stretch of code with its own run of pages.
struct Region {
  uint64_t start;
  uint64_t size;
  uint64_t first_page;
};

// Values of a scope number that name no scope.
inline constexpr uint32_t kNoScope = 0xffffffff;
inline constexpr uint32_t kOutOfRange = 0xfffffffe;

// The answer for the addresses from this row's start to the next one's.
struct Row {
  uint32_t scope = kNoScope;  // The innermost.
  SourcePosition position;

  bool operator==(const Row&) const = default;
};

// A function's body, or one inlined copy of it.
struct Scope {
  uint32_t function;
  uint32_t caller;      // kNoScope unless inlined.
  SourcePosition call;  // Where in the caller it was inlined.
};

struct StringRef {
  uint32_t offset = 0;
  uint32_t size = 0;
};

enum Mark : uint32_t {
  kNearest = 1,
  kFolded = 2,
  kLineIsPc = 4,  // A DEX method with no debug information: ART reports its dex pc as the line.
};

// One contiguous part of a function or, with no start and size, a function as inlined. A record
// that no scope names is a symbol that lost its addresses to another name.
struct Function {
  uint64_t start;
  uint32_t size;
  uint32_t declaration_line : 26;
  uint32_t marks : 4;
  uint32_t is_entry : 1;     // A search by name may give this record.
  uint32_t is_indirect : 1;  // The name is a GNU indirect function's.
  StringRef linkage_name;
};

static_assert(sizeof(Header) == 40 + 16 * kSectionCount && sizeof(Row) == 12 &&
              sizeof(Scope) == 16 && sizeof(Function) == 24 && sizeof(Segment) == 24);

}  // namespace index_format
}  // namespace telesym
