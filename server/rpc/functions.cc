// The handler of FindFunction.

#include "core/base/text.h"
#include "core/index/find.h"
#include "server/rpc/module_lookup.h"

namespace telesym {
namespace {

constexpr size_t kMaxMatches = 10'000;

absl::Status FindFunction(Library& library, const v1::FindFunctionRequest& request,
                          const Call& call, v1::FindFunctionResponse& response) {
  if (request.name().empty()) return absl::InvalidArgumentError("the name is empty");
  v1::Module module;
  module.set_id(request.id());
  module.set_address_kind(v1::ADDRESS_KIND_VIRTUAL_ADDRESS);
  *module.mutable_segments() = request.segments();
  const absl::StatusOr<ModuleId> id = CheckedId(module);
  if (!id.ok()) {
    *response.mutable_result() = Unsupported(id.status());
    return absl::OkStatus();
  }
  const std::optional<BuildOrError> build =
      call.Await(library.Open(*id), call.EndOfWait(Call::kMaxWait));
  const Target linked(module, build);
  *response.mutable_result() = linked.result();
  if (!linked.ok()) return absl::OkStatus();
  module.set_address_kind(v1::ADDRESS_KIND_FILE_OFFSET);
  const Target in_file(module, build);
  response.mutable_result()->set_layout_source(in_file.result().layout_source());

  size_t size = 0;
  for (const FoundFunction& found : FindFunctions(linked.index(), request.name(), kMaxMatches)) {
    v1::FunctionMatch& match = *response.add_matches();
    match.set_linkage_name(ValidUtf8(found.linkage_name));
    match.set_function(
        ValidUtf8(found.display_name.empty() ? found.linkage_name : found.display_name));
    match.set_address(static_cast<uint64_t>(found.address));
    if (const std::optional<FileOffset> offset = in_file.FileOffsetOf(found.address)) {
      match.set_file_offset(static_cast<uint64_t>(*offset));
    }
    match.set_size(found.size);
    match.set_indirect(found.indirect);
    size += match.ByteSizeLong();
    if (size > kMaxMessageSize) return ReplyTooLarge();
  }
  return absl::OkStatus();
}

const MethodRegistration kMethods = {Unary(FindFunction)};

}  // namespace
}  // namespace telesym
