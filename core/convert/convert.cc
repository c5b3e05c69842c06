#include "core/convert/convert.h"

#include <algorithm>
#include <functional>

#include "core/base/status_macros.h"
#include "core/convert/formats.h"

namespace telesym {
namespace {

struct Input {
  std::unique_ptr<Source> source;
  FileFacts facts;
  const NamedBytes* file;
};

CodeOutline OutlineOf(std::span<const Input> inputs) {
  std::vector<AddressRange> code;
  std::vector<AddressRange> functions;
  for (const Input& input : inputs) {
    for (const CodeRange& range : input.facts.code_ranges())
      code.push_back({range.start(), range.end()});
    const std::vector<AddressRange> own = input.source->LinkedFunctions();
    functions.insert(functions.end(), own.begin(), own.end());
  }
  return {std::move(code), functions};
}

bool HasDwarf(const Input& input) { return input.source->DebugInfo().kind == SymbolSource::kDwarf; }

// The order in which files are read, from the highest.
std::pair<bool, Source::Richness> RankOf(const Input& input) {
  Source::Richness richness = input.source->DebugInfo();
  // The first file to describe a function keeps it, and a whole Gsym file says more than DWARF
  // that lacks a supplement.
  if (input.file->incomplete && richness.kind == SymbolSource::kDwarf) {
    richness = {SymbolSource::kBreakpad, ~uint64_t{0}};
  }
  return {!input.facts.supplement(), richness};
}

Siblings SiblingsOf(std::span<const Input> inputs) {
  Siblings siblings;
  for (const Input& input : inputs) {
    for (const std::string& key : input.file->provides) {
      siblings.providers.try_emplace(key, input.source.get());
    }
    if (input.facts.supplement()) continue;
    if (!input.facts.format().empty()) siblings.formats.insert(input.facts.format());
    if (siblings.architecture.empty()) siblings.architecture = input.facts.architecture();
    const Source::Anchors anchors = input.source->FindAnchors();
    if (!siblings.load_address) siblings.load_address = anchors.load_address;
    if (!siblings.kernel_stext) siblings.kernel_stext = anchors.kernel_stext;
  }
  if (siblings.formats.size() > 1) siblings.outline = OutlineOf(inputs);
  return siblings;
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

absl::Status WriteMember(Bytes file, int entry, const File& out) {
  ASSIGN_OR_RETURN(const auto sources, OpenSources(file));
  return sources[0]->WriteMember(entry, out);
}

absl::Status Rewrite(Bytes file, const File& out) {
  ASSIGN_OR_RETURN(const auto sources, OpenSources(file));
  return sources[0]->Rewrite(out);
}

absl::Status Convert(std::span<const NamedBytes> files, const File& out,
                     const ConvertOptions& options) {
  std::vector<Input> inputs;
  for (const NamedBytes& file : files) {
    ASSIGN_OR_RETURN(auto sources, About(file.name, OpenSources(file.bytes)));
    for (std::unique_ptr<Source>& source : sources) {
      FileFacts facts = source->Facts();
      inputs.push_back({std::move(source), std::move(facts), &file});
    }
  }
  std::ranges::stable_sort(inputs, std::greater(), RankOf);
  Siblings siblings = SiblingsOf(inputs);
  siblings.threads = options.threads;
  const std::span own(inputs.begin(), std::ranges::find_if(inputs, [](const Input& input) {
                        return input.facts.supplement();
                      }));
  if (options.without_dwarf && std::ranges::none_of(own, HasDwarf)) {
    return absl::InvalidArgumentError("it has no DWARF");
  }

  IndexBuilder builder;
  const auto warn = [&](const Input& input, const Source::Warnings& warnings) {
    for (const std::string& warning : warnings) {
      builder.AddWarning(absl::StrCat(input.file->name, ": ", warning));
    }
    return !warnings.empty();
  };
  // Files of one build hold the same debug information, so another is read only to fill in for
  // what the richest lacks.
  size_t read = 0;
  while (read < own.size() && own[read].source->DebugInfo().kind != SymbolSource::kNone) {
    const Input& input = own[read++];
    if (options.without_dwarf && HasDwarf(input)) continue;
    const bool damaged = warn(input, input.source->AddDebugInfo(siblings, builder));
    if (!damaged && !input.file->incomplete) break;
  }
  for (size_t i = 0; i < own.size(); ++i) {
    const Input& input = own[i];
    if (i >= read && input.source->FillsIn(builder.richest_source())) {
      warn(input, input.source->AddDebugInfo(siblings, builder));
    }
    warn(input, input.source->AddSymbols(siblings, builder));
  }
  if (options.without_dwarf && builder.richest_source() == SymbolSource::kNone) {
    return absl::InvalidArgumentError("it has no names but those in its DWARF");
  }
  AddLayout(own, builder);
  return builder.Finish(out, options.threads);
}

}  // namespace telesym
