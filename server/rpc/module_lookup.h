// The engine under every Symbolize call: finds each module's build, and its addresses in that.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/base/status_macros.h"
#include "core/index/address_resolver.h"
#include "server/cache/library.h"
#include "server/rpc/call.h"
#include "telesym/v1/symbolizer.pb.h"

namespace telesym {

using Modules = google::protobuf::RepeatedPtrField<v1::Module>;

inline constexpr int kMaxMessageSize = 64 << 20;

absl::Status ReplyTooLarge();

// The status, message, ID, generation and symbol source for a build, or for one still loading.
v1::ModuleResult ResultOf(const std::optional<BuildOrError>& build);

v1::LayoutSource ToApi(LayoutSource source);

// One module of a request, which must outlive it.
class ModuleLookup {
 public:
  // Consecutive addresses of the module, and where each landed.
  struct Group {
    std::span<const VirtualAddress> addresses;
    std::span<const Location> locations;
  };

  // Opens every module's build, waiting as `options` allow. Fails past a limit on the request.
  static absl::StatusOr<std::vector<ModuleLookup>> OpenAll(Library& library, const Modules& modules,
                                                           const v1::SymbolizeOptions& options,
                                                           const Call& call);

  const v1::ModuleResult& result() const { return result_; }
  bool ok() const { return result_.status() == v1::MODULE_STATUS_OK; }

  // The rest needs ok().
  const std::shared_ptr<const OpenBuild>& build() const { return build_; }
  int address_count() const { return module_->addresses_size(); }

  // Calls `visit(group)`, which returns a status, until it fails or the addresses end.
  template <typename Visit>
  absl::Status ForEachGroup(Visit&& visit) const {
    // Small enough that a group's records are still in the processor's cache when it is visited.
    constexpr size_t kGroupSize = 128;
    std::array<VirtualAddress, kGroupSize> addresses;
    std::array<Location, kGroupSize> locations;
    for (std::span rest(module_->addresses().data(), address_count()); !rest.empty();) {
      const size_t count = std::min(rest.size(), kGroupSize);
      for (size_t i = 0; i < count; ++i) addresses[i] = resolver_.Resolve(rest[i]);
      build_->index.Lookup({addresses.data(), count}, {locations.data(), count});
      RETURN_IF_ERROR(visit(Group{{addresses.data(), count}, {locations.data(), count}}));
      rest = rest.subspan(count);
    }
    return absl::OkStatus();
  }

  v1::AddressStatus StatusOf(Location location) const {
    if (build_->index.HasFrames(location)) return v1::ADDRESS_STATUS_OK;
    return location.scope == index_format::kOutOfRange ? v1::ADDRESS_STATUS_OUT_OF_RANGE
                                                       : v1::ADDRESS_STATUS_NO_SYMBOL;
  }

  // The distance from `start` to the address as it was sent.
  uint32_t OffsetFrom(uint64_t start, VirtualAddress address) const {
    return static_cast<uint64_t>(address) + resolver_.step() - start;
  }

 private:
  explicit ModuleLookup(const v1::Module& module) : module_(&module) {}

  void Fail(v1::ModuleStatus status, absl::string_view message);
  void Use(const std::optional<BuildOrError>& build);
  void UseSegments(AddressResolver::Options& options);

  const v1::Module* module_;
  v1::ModuleResult result_;
  std::shared_ptr<const OpenBuild> build_;
  // The resolver points into this, whose elements stay put when the object moves.
  std::unique_ptr<std::vector<Segment>> segments_;
  AddressResolver resolver_{{}};
};

}  // namespace telesym
