#include "core/index/writer.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <memory>

#include "core/base/status_macros.h"
#include "core/index/display_names.h"

namespace telesym {
namespace {

namespace format = index_format;

// With the largest pages, this much code takes a page table of 1 MiB.
constexpr uint64_t kMaxCodeSize = uint64_t{16} << 30;
// Sections that only alignment separates share a region.
constexpr uint64_t kMaxGapInRegion = 256;

struct PagedRows {
  uint32_t page_shift = 0;
  std::vector<format::Region> regions;
  std::vector<uint32_t> pages;
  std::vector<uint16_t> starts;
  std::vector<format::Row> rows;
};

// Aims at four to eight rows a page, so that nearly every page fits the fixed-width search.
uint32_t ChoosePageShift(uint64_t code_size, uint64_t row_count) {
  const int shift = static_cast<int>(std::bit_width(code_size * 4 / (row_count + 1)));
  return std::clamp<int>(shift, 4, format::kMaxPageShift);
}

void AddRegion(const IndexTables& tables, AddressRange region, PagedRows& out) {
  const uint64_t first_page = out.pages.size();
  out.regions.push_back({region.start, region.size(), first_page});
  const auto reach_page_of = [&](uint64_t into) {
    out.pages.resize(first_page + (into >> out.page_shift) + 1, out.rows.size());
  };
  const auto add = [&](uint64_t into, format::Row row) {
    reach_page_of(into);
    out.starts.push_back(into & ((1U << out.page_shift) - 1));
    out.rows.push_back(row);
  };
  const std::vector<uint64_t>& addresses = tables.addresses;
  size_t next = std::ranges::upper_bound(addresses, region.start) - addresses.begin();
  add(0, next == 0 ? format::Row{} : tables.rows[next - 1]);
  for (; next < addresses.size() && addresses[next] < region.end; ++next) {
    add(addresses[next] - region.start, tables.rows[next]);
  }
  reach_page_of(region.size() - 1);
}

absl::StatusOr<PagedRows> PageRows(const IndexTables& tables) {
  const AddressSet code(tables.code, kMaxGapInRegion);
  uint64_t code_size = 0;
  for (const AddressRange& region : code.ranges()) code_size += region.size();
  if (code_size > kMaxCodeSize) {
    return absl::InvalidArgumentError("it claims more code than the limit of 16 GiB");
  }
  PagedRows paged;
  paged.page_shift = ChoosePageShift(code_size, tables.rows.size());
  paged.rows.reserve(tables.rows.size() + code.ranges().size());
  paged.starts.reserve(paged.rows.capacity() + format::kSearchWidth);
  for (const AddressRange& region : code.ranges()) AddRegion(tables, region, paged);
  paged.pages.push_back(paged.rows.size());
  paged.starts.resize(paged.rows.size() + format::kSearchWidth);
  return paged;
}

template <typename Table>
Bytes BytesOf(const Table& table) {
  return {reinterpret_cast<const uint8_t*>(table.data()), table.size() * sizeof *table.data()};
}

absl::Status WriteSections(format::Header header,
                           const std::array<Bytes, format::kSectionCount>& sections,
                           const File& out) {
  static constexpr std::array<uint8_t, format::kAlignment> kZeros = {};
  std::vector<Bytes> pieces = {BytesOf(std::span(&header, 1))};
  uint64_t size = sizeof header;
  for (size_t i = 0; i < sections.size(); ++i) {
    const Bytes padding = Bytes(kZeros).first(-size % format::kAlignment);
    header.sections[i] = {size + padding.size(), sections[i].size()};
    pieces.insert(pieces.end(), {padding, sections[i]});
    size += padding.size() + sections[i].size();
  }
  const std::unique_ptr<XXH3_state_t, XXH_errorcode (*)(XXH3_state_t*)> hash(XXH3_createState(),
                                                                             XXH3_freeState);
  XXH3_64bits_reset(hash.get());
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Bytes summed = pieces[i].subspan(i == 0 ? format::kChecksummedFrom : 0);
    XXH3_64bits_update(hash.get(), summed.data(), summed.size());
  }
  header.checksum = XXH3_64bits_digest(hash.get());
  for (const Bytes piece : pieces) RETURN_IF_ERROR(out.Write(piece));
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteIndex(const IndexTables& tables, const StringPool& qualified_names,
                        const File& out, int threads) {
  if (std::max({tables.strings.data().size(), qualified_names.data().size(), tables.rows.size(),
                tables.scopes.size()}) > std::numeric_limits<int32_t>::max()) {
    return absl::ResourceExhaustedError("its names pass 2 GiB, or its lines 2 billion");
  }
  ASSIGN_OR_RETURN(const PagedRows paged, PageRows(tables));
  const DisplayNames display = MakeDisplayNames(tables, qualified_names, threads);

  format::Header header = {};
  header.magic = format::kMagic;
  header.version = format::kVersion;
  header.page_shift = paged.page_shift;
  header.properties = tables.properties;
  header.properties.has_names = !tables.scopes.empty();
  header.properties.has_lines = std::ranges::any_of(
      paged.rows, [](const format::Row& row) { return row.position.line() != 0; });

  std::array<Bytes, format::kSectionCount> sections;
  sections[format::kRegions] = BytesOf(paged.regions);
  sections[format::kPages] = BytesOf(paged.pages);
  sections[format::kRowStarts] = BytesOf(paged.starts);
  sections[format::kRows] = BytesOf(paged.rows);
  sections[format::kScopes] = BytesOf(tables.scopes);
  sections[format::kFunctions] = BytesOf(tables.functions);
  sections[format::kFiles] = BytesOf(tables.files);
  sections[format::kStrings] = BytesOf(tables.strings.data());
  sections[format::kDisplayNames] = BytesOf(display.refs);
  sections[format::kDisplayStrings] = BytesOf(display.strings);
  sections[format::kSegments] = BytesOf(tables.segments);
  sections[format::kWarnings] = BytesOf(tables.warnings);
  std::ranges::transform(tables.attachments, &sections[format::kAttachments],
                         [](const std::string& bytes) { return AsBytes(bytes); });
  return WriteSections(header, sections, out);
}

}  // namespace telesym
