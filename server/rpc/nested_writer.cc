#include "server/rpc/nested_writer.h"

#include "core/base/text.h"

namespace telesym {
namespace {

void WriteFrame(const Index& index, uint32_t function, SourcePosition position, bool with_name,
                v1::Frame& out) {
  const index_format::Function record = index.FunctionAt(function);
  out.set_linkage_name(ValidUtf8(index.LinkageName(function)));
  if (with_name) {
    const absl::string_view name = index.DisplayName(function);
    out.set_function(name.empty() ? out.linkage_name() : ValidUtf8(name));
  }
  out.set_file(ValidUtf8(index.FilePath(position.file())));
  out.set_line(position.line());
  out.set_column(position.column());
  out.set_declaration_line(record.declaration_line);
  out.set_nearest((record.marks & index_format::kNearest) != 0);
  out.set_folded((record.marks & index_format::kFolded) != 0);
}

}  // namespace

void WriteAddress(const Target& target, VirtualAddress address, Location location, bool with_names,
                  v1::SymbolizedAddress& out) {
  out.set_status(target.StatusOf(location));
  if (out.status() != v1::ADDRESS_STATUS_OK) return;
  const Index& index = target.index();
  uint32_t outermost = 0;
  index.ForEachFrame(location, [&](uint32_t function, SourcePosition position) {
    WriteFrame(index, function, position, with_names, *out.add_frames());
    outermost = function;
  });
  const index_format::Function function = index.FunctionAt(outermost);
  out.set_function_start(function.start);
  out.set_function_size(function.size);
  out.set_function_offset(target.OffsetFrom(out.function_start(), address));
}

absl::Status WriteNested(std::span<const ModuleLookup> modules, const v1::SymbolizeOptions& options,
                         v1::SymbolizeResponse& out) {
  size_t size = 0;
  for (const ModuleLookup& module : modules) {
    v1::SymbolizedModule& answers = *out.add_modules();
    *answers.mutable_result() = module.result();
    if (!module.ok()) continue;
    RETURN_IF_ERROR(module.ForEachGroup([&](const ModuleLookup::Group& group) {
      for (size_t i = 0; i < group.addresses.size(); ++i) {
        v1::SymbolizedAddress& answer = *answers.add_addresses();
        answer.set_member(group.member);
        if (group.target == nullptr) {
          answer.set_status(group.failure);
        } else {
          WriteAddress(*group.target, group.addresses[i], group.locations[i],
                       !options.linkage_names_only(), answer);
        }
        size += answer.ByteSizeLong();
        if (size > kMaxMessageSize) return ReplyTooLarge();
      }
      return absl::OkStatus();
    }));
  }
  // Only a reply near the limit is worth measuring exactly.
  return size > kMaxMessageSize / 2 && out.ByteSizeLong() > kMaxMessageSize ? ReplyTooLarge()
                                                                            : absl::OkStatus();
}

}  // namespace telesym
