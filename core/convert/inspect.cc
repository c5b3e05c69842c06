// Inspect: what a file is, and which build it belongs to.

#include <algorithm>

#include "core/base/status_macros.h"
#include "core/convert/convert.h"
#include "core/convert/formats.h"

namespace telesym {
namespace {

void AddAlias(const ModuleId& alias, FileFacts& facts) {
  std::string text = alias.ToString();
  if (text != facts.id() && std::ranges::count(facts.aliases(), text) == 0) {
    facts.add_aliases(std::move(text));
  }
}

void AddSpellings(FileFacts& facts) {
  const absl::StatusOr<ModuleId> id = ModuleId::Parse(facts.id());
  if (!id.ok() || id->kind() != ModuleId::Kind::kGnu) return;
  for (const std::optional<ModuleId>& spelling : {PaddedSpelling(*id), BreakpadSpelling(*id)}) {
    if (spelling) AddAlias(*spelling, facts);
  }
}

absl::Status GiveId(const ModuleId& id, FileFacts& facts) {
  const auto carries = [&](const std::string& own) {
    return absl::InvalidArgumentError(
        absl::StrCat("it carries the ID ", own, ", so it cannot be given ", id.ToString()));
  };
  if (facts.id() == id.ToString()) return absl::OkStatus();
  if (!facts.id().empty()) return carries(facts.id());
  if (id.kind() != ModuleId::Kind::kGnu && id.kind() != ModuleId::Kind::kSha256) {
    return absl::InvalidArgumentError(absl::StrCat(
        "it cannot be given ", id.ToString(), "; give the ID that `telesym id BINARY` prints"));
  }
  // A Breakpad file may have only its own spelling of the build ID.
  for (const std::string& text : facts.aliases()) {
    const absl::StatusOr<ModuleId> alias = ModuleId::Parse(text);
    if (alias.ok() && alias->kind() == ModuleId::Kind::kGnu && id.kind() == alias->kind() &&
        BreakpadSpelling(id) != *alias) {
      return carries(text);
    }
  }
  facts.set_id(id.ToString());
  return absl::OkStatus();
}

void AddCodeSegments(const Source::Layout& layout, FileFacts& facts) {
  if (layout.source != LayoutSource::kBinary) return;
  for (const Segment& segment : layout.segments) {
    CodeSegment& out = *facts.add_code_segments();
    out.set_file_offset(static_cast<uint64_t>(segment.offset));
    out.set_virtual_address(static_cast<uint64_t>(segment.address));
    out.set_file_size(segment.file_size);
  }
}

}  // namespace

absl::StatusOr<FileFacts> Inspect(Bytes file, const std::optional<ModuleId>& given_id) {
  ASSIGN_OR_RETURN(const auto sources, OpenSources(file));
  FileFacts facts;
  for (const std::unique_ptr<Source>& source : sources) {
    facts.MergeFrom(source->Facts());
    source->AddDigests(facts);
  }
  AddCodeSegments(sources[0]->FindLayout(), facts);
  if (given_id) RETURN_IF_ERROR(GiveId(*given_id, facts));
  if (facts.id().empty()) {
    if (!sources[0]->ContentIsAnId()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "this ", facts.format(), " file carries no ID; upload it with --id and its build ID"));
    }
    facts.set_id(ModuleId::OfContent(file).ToString());
  }
  AddSpellings(facts);
  return facts;
}

}  // namespace telesym
