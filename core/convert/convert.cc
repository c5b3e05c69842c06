#include "core/convert/convert.h"

#include <algorithm>
#include <functional>

#include "core/base/module_id.h"
#include "core/base/status_macros.h"
#include "core/convert/source.h"

namespace telesym {
namespace {

struct Input {
  absl::string_view name;
  std::unique_ptr<Source> source;
};

void AddSpellings(FileFacts& facts) {
  const absl::StatusOr<ModuleId> id = ModuleId::Parse(facts.id());
  if (!id.ok() || id->kind() != ModuleId::Kind::kGnu) return;
  for (const std::optional<ModuleId>& spelling : {PaddedSpelling(*id), BreakpadSpelling(*id)}) {
    if (spelling && *spelling != *id) facts.add_aliases(spelling->ToString());
  }
}

// patchelf may grow a segment, so only the distance from offset to address has to agree.
bool Agree(const std::vector<Segment>& a, const std::vector<Segment>& b) {
  const auto shift = [](const Segment& segment) {
    return static_cast<uint64_t>(segment.address) - static_cast<uint64_t>(segment.offset);
  };
  return std::ranges::equal(a, b, {}, shift, shift);
}

// Binaries outrank inference, and equals must agree.
void AddLayout(std::span<const Input> inputs, IndexBuilder& builder) {
  for (const LayoutSource source : {LayoutSource::kBinary, LayoutSource::kInferred}) {
    std::vector<Segment> segments;
    for (const Input& input : inputs) {
      Source::Layout layout = input.source->FindLayout();
      if (layout.source != source || layout.segments.empty()) continue;
      if (!segments.empty() && !Agree(segments, layout.segments)) {
        const bool binaries = source == LayoutSource::kBinary;
        return builder.SetLayout(binaries ? LayoutSource::kBinariesDisagree : LayoutSource::kNone,
                                 {});
      }
      segments = std::move(layout.segments);
    }
    if (!segments.empty()) return builder.SetLayout(source, std::move(segments));
  }
}

}  // namespace

absl::StatusOr<FileFacts> Inspect(Bytes file) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Source> source, OpenSource(file));
  FileFacts facts = source->Facts();
  if (facts.id().empty()) facts.set_id(ModuleId::OfContent(file).ToString());
  AddSpellings(facts);
  return facts;
}

absl::Status Convert(std::span<const NamedBytes> files, const File& out) {
  std::vector<Input> inputs;
  for (const NamedBytes& file : files) {
    ASSIGN_OR_RETURN(auto source, About(file.name, OpenSource(file.bytes)));
    inputs.push_back({file.name, std::move(source)});
  }
  std::ranges::stable_sort(inputs, std::greater(),
                           [](const Input& input) { return input.source->DebugInfoSize(); });

  IndexBuilder builder;
  const auto warn = [&](const Input& input, const std::vector<std::string>& warnings) {
    for (const std::string& warning : warnings) {
      builder.AddWarning(absl::StrCat(input.name, ": ", warning));
    }
    return !warnings.empty();
  };
  // Files of one build hold the same debug information, so another is read only to fill in for
  // what the richest lacks.
  for (const Input& input : inputs) {
    if (input.source->DebugInfoSize() == 0 || !warn(input, input.source->AddDebugInfo(builder)))
      break;
  }
  for (const Input& input : inputs) warn(input, input.source->AddSymbols(builder));
  AddLayout(inputs, builder);
  return builder.Finish(out);
}

}  // namespace telesym
