// One build as a request sees it: how its lookup went, and how addresses reach its index.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/index/address_resolver.h"
#include "server/cache/open_build.h"
#include "telesym/v1/symbolizer.pb.h"

namespace telesym {

// The status, message, ID, generation and symbol source for a build, or for one still loading.
v1::ModuleResult ResultOf(const std::optional<BuildOrError>& build);

// The result for a module whose fields cannot work.
v1::ModuleResult Unsupported(const absl::Status& cause);

v1::LayoutSource ToApi(LayoutSource source);

// The window and the return-address step that `module` gives its addresses.
AddressResolver::Options PlacementOf(const v1::Module& module);

class Target {
 public:
  // Where a library lies in the module's file, and its segments if the APK's record has them.
  struct Embedding {
    uint64_t file_offset;
    std::span<const Segment> segments;
  };

  // `build` is empty if it is still loading.
  Target(const v1::Module& module, const std::optional<BuildOrError>& build,
         const Embedding& embedding = {});
  Target(Target&&) = default;

  const v1::ModuleResult& result() const { return result_; }
  bool ok() const { return result_.status() == v1::MODULE_STATUS_OK; }

  // The rest needs ok().
  const std::shared_ptr<const OpenBuild>& build() const { return build_; }
  const Index& index() const { return build_->index; }
  const AddressResolver& resolver() const { return resolver_; }
  // The inverse of resolving a file offset, if the segments are known.
  std::optional<FileOffset> FileOffsetOf(VirtualAddress address) const;

  v1::AddressStatus StatusOf(Location location) const {
    if (index().HasFrames(location)) return v1::ADDRESS_STATUS_OK;
    return location.scope == index_format::kOutOfRange ? v1::ADDRESS_STATUS_OUT_OF_RANGE
                                                       : v1::ADDRESS_STATUS_NO_SYMBOL;
  }

  // The distance from `start` to the resolved address as it was sent.
  uint32_t OffsetFrom(uint64_t start, VirtualAddress address) const {
    return static_cast<uint64_t>(address) + resolver_.step() - start;
  }

 private:
  void Fail(v1::ModuleStatus status, absl::string_view message);
  void FindSegments(const v1::Module& module, const Embedding& embedding);

  v1::ModuleResult result_;
  std::shared_ptr<const OpenBuild> build_;
  // The resolver points at these, which stay put when the object moves.
  std::vector<Segment> segments_;
  AddressResolver resolver_{{}};
};

}  // namespace telesym
