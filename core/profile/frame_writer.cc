#include "core/profile/frame_writer.h"

#include "absl/strings/str_cat.h"

namespace telesym::profile {

void Resolution::SetFlags(size_t wanted, pprof::Mapping& mapping) const {
  // pprof leaves a mapping with any flag alone, and a local file may name what exports could not.
  if (from_exports && locations < wanted) return;
  if (functions) mapping.set_has_functions(true);
  if (filenames) mapping.set_has_filenames(true);
  if (line_numbers) mapping.set_has_line_numbers(true);
  if (inline_frames) mapping.set_has_inline_frames(true);
}

absl::Status FrameWriter::Write(const Index& index, Location found, bool inferred,
                                pprof::Location& out, Resolution& resolution) {
  if (!index.HasFrames(found)) return absl::OkStatus();
  out.clear_line();
  bool folded = false;
  index.ForEachFrame(found, [&](uint32_t function, SourcePosition position) {
    if (bytes_added() > options_.max_bytes) return;
    pprof::Line& line = *out.add_line();
    ++lines_;
    line.set_function_id(FunctionId(index, function, position.file(), inferred));
    line.set_line(position.line());
    line.set_column(position.column());
    const index_format::Function record = index.FunctionAt(function);
    folded |= (record.marks & index_format::kFolded) != 0;
    resolution.functions |= record.linkage_name.size != 0;
    resolution.filenames |= position.file() != 0;
    resolution.line_numbers |= position.line() != 0;
  });
  if (bytes_added() > options_.max_bytes) {
    return absl::ResourceExhaustedError(absl::StrCat("the profile's frames pass the limit of ",
                                                     options_.max_bytes >> 20, " MiB; split it"));
  }
  if (folded) out.set_is_folded(true);
  ++resolution.locations;
  resolution.inline_frames |= resolution.line_numbers && index.properties().has_inlined_frames != 0;
  resolution.from_exports |= index.properties().symbol_source == SymbolSource::kDynamicSymbols;
  return absl::OkStatus();
}

uint64_t FrameWriter::FunctionId(const Index& index, uint32_t function, uint32_t file,
                                 bool inferred) {
  uint64_t& id = ids_[{&index, function, file, inferred}];
  if (id != 0) return id;
  const absl::string_view linkage_name = index.LinkageName(function);
  const absl::string_view display = options_.linkage_names_only ? "" : index.DisplayName(function);
  const int64_t system_name = table_.AddString(linkage_name);
  int64_t name = system_name;
  if (inferred) {
    name =
        table_.AddString(absl::StrCat(display.empty() ? linkage_name : display, kInferredSuffix));
  } else if (!display.empty()) {
    name = table_.AddString(display);
  }
  id = table_.AddFunction(name, system_name, table_.AddString(index.FilePath(file)),
                          index.FunctionAt(function).declaration_line);
  return id;
}

}  // namespace telesym::profile
