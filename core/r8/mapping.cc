#include "core/r8/mapping.h"

#include "core/base/byte_reader.h"

namespace telesym::r8 {
namespace {

constexpr std::array<uint64_t, format::kTableCount> kRecordSizes = {
    sizeof(format::Class), sizeof(format::Source),   sizeof(format::Method),
    sizeof(format::Chain), sizeof(format::Position), sizeof(format::Rule),
    sizeof(char)};

}  // namespace

absl::StatusOr<Mapping> Mapping::Open(Bytes compiled) {
  ByteReader reader(compiled);
  const Records<format::Header> header(reader.Take(sizeof(format::Header)));
  if (header.empty() || header[0].magic != format::kMagic) {
    return absl::DataLossError("not a compiled mapping of this version");
  }
  Mapping mapping;
  for (size_t i = 0; i < format::kTableCount; ++i) {
    mapping.tables_[i] = reader.Take(header[0].counts[i] * kRecordSizes[i]);
  }
  if (!reader.ok() || !reader.AtEnd()) {
    return absl::DataLossError("the compiled mapping is not of the size that its header gives");
  }
  return mapping;
}

Bytes Mapping::Follow(format::Table table, format::Run run, uint32_t limit) const {
  if (run.count > limit) return {};
  const uint64_t size = kRecordSizes[table];
  return Slice(tables_[table], run.first * size, run.count * size).value_or(Bytes());
}

template <typename T>
std::optional<T> Mapping::FindByName(Records<T> records, absl::string_view name) const {
  // Not std::lower_bound, which is undefined if the records are out of order.
  for (size_t low = 0, high = records.size(); low < high;) {
    const size_t middle = low + (high - low) / 2;
    const int order = Text(records[middle].name).compare(name);
    if (order == 0) return records[middle];
    if (order < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return std::nullopt;
}

std::optional<format::Class> Mapping::FindClass(absl::string_view name) const {
  return FindByName(Records<format::Class>(tables_[format::kClasses]), name);
}

Records<format::Chain> Mapping::FindChains(const format::Class& owner,
                                           absl::string_view method) const {
  const std::optional<format::Method> found = FindByName(
      Records<format::Method>(Follow(format::kMethods, owner.methods, UINT32_MAX)), method);
  if (!found) return {};
  return Records<format::Chain>(Follow(format::kChains, found->chains, format::kMaxChainsOfMethod));
}

Records<format::Position> Mapping::PositionsOf(const format::Chain& chain) const {
  return Records<format::Position>(
      Follow(format::kPositions, chain.positions, format::kMaxChainDepth));
}

Records<format::Rule> Mapping::RulesOf(const format::Chain& chain) const {
  return Records<format::Rule>(Follow(format::kRules, chain.rules, format::kMaxRulesOfChain));
}

format::Source Mapping::SourceAt(uint32_t index) const {
  const Records<format::Source> sources(tables_[format::kSources]);
  return index < sources.size() ? sources[index] : format::Source();
}

absl::string_view Mapping::Text(format::Run run) const {
  return AsText(Follow(format::kStrings, run, format::kMaxNameSize));
}

}  // namespace telesym::r8
