#include "server/rpc/describe.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "core/base/text.h"
#include "server/rpc/target.h"

namespace telesym {
namespace {

void AddMappingId(const FileFacts& facts, v1::Build& out) {
  const std::string& id = facts.mapping_id();
  // Only code has segments. A mapping's ID names itself.
  if (id.empty() || facts.code_segments().empty()) return;
  if (std::ranges::count(out.mapping_ids(), id) == 0) out.add_mapping_ids(id);
}

}  // namespace

void Describe(const BuildRecord& build, v1::Build& out) {
  out.set_id(build.id.ToString());
  out.set_supplement(!build.files.empty());
  for (const ModuleId& alias : build.Aliases()) out.add_aliases(alias.ToString());
  for (const FileRecord& record : build.files) {
    if (out.architecture().empty()) out.set_architecture(record.facts().architecture());
    v1::BuildFile& file = *out.add_files();
    file.set_name(record.name());
    file.set_sha256(record.sha256());
    file.set_size(record.size());
    file.set_format(record.facts().format());
    *file.mutable_contents() = record.facts().contents();
    *file.mutable_upload_time() = record.provenance().time();
    file.set_uploader(record.provenance().client());
    file.set_token_name(record.provenance().token_name());
    file.set_contributed(record.provenance().contributed());
    if (!record.facts().supplement()) out.set_supplement(false);
    AddMappingId(record.facts(), out);
    out.clear_members();
    for (const Member& member : record.facts().members()) {
      AddMappingId(member.facts(), out);
      v1::BuildMember& entry = *out.add_members();
      entry.set_name(member.name());
      if (member.error().empty()) entry.set_id(member.facts().id());
      entry.set_error(member.error());
      if (member.has_file_offset()) entry.set_file_offset(member.file_offset());
      entry.set_size(member.size());
    }
  }
}

void Summarize(const std::optional<BuildOrError>& build, v1::IndexSummary& out) {
  const v1::ModuleResult result = ResultOf(build);
  out.set_status(result.status());
  out.set_message(result.message());
  if (result.status() != v1::MODULE_STATUS_OK) return;
  const OpenBuild& open = ***build;
  const index_format::Properties& properties = open.index.properties();
  out.set_generation(result.generation());
  out.set_symbol_source(result.symbol_source());
  out.set_layout_source(ToApi(properties.layout_source));
  out.set_has_names(properties.has_names != 0);
  out.set_has_lines(properties.has_lines != 0);
  out.set_has_inlined_frames(properties.has_inlined_frames != 0);
  out.set_size(open.index.size());
  for (const OpenBuild::LeftOut& file : open.left_out) {
    out.add_warnings(absl::StrCat(file.name, ": left out: ", file.cause.message()));
  }
  for (const std::string& warning : open.index.Warnings()) out.add_warnings(ValidUtf8(warning));
  if (open.disputed > 0) {
    out.add_warnings(absl::StrCat("stored files disagree about ", open.disputed,
                                  " of its split DWARF units; upload its own .dwp with --id ",
                                  open.id));
  }
  v1::MissingSupplements* group = nullptr;
  for (const std::string& key : open.missing) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(key, ':');
    if (group == nullptr || group->kind() != parts.first) {
      group = out.add_missing();
      group->set_kind(parts.first);
      group->set_first_id(parts.second);
    }
    group->set_count(group->count() + 1);
  }
}

}  // namespace telesym
