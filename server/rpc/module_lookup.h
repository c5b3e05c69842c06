// The engine under every Symbolize call: finds each module's builds, and its addresses in those.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "core/base/status_macros.h"
#include "server/cache/library.h"
#include "server/rpc/method.h"
#include "server/rpc/target.h"

namespace telesym {

using Modules = google::protobuf::RepeatedPtrField<v1::Module>;

// The module's ID, if its fields can work together.
absl::StatusOr<ModuleId> CheckedId(const v1::Module& module);

// The member that can be mapped at `offset`, or null.
const OpenBuild::Member* MemberAt(const OpenBuild& apk, uint64_t offset);
// A member's build may have been replaced by another program with the same ID.
absl::Status CheckSameCode(const OpenBuild::Member& member, const OpenBuild& build);

// One module of a request, which must outlive it.
class ModuleLookup {
 public:
  // Consecutive addresses of the module that one build answers for, and where each landed.
  struct Group {
    const Target* target;  // If null, `failure` says why, and only the spans' size counts.
    v1::AddressStatus failure;
    uint32_t member;  // As SymbolizedAddress.member.
    std::span<const VirtualAddress> addresses;
    std::span<const Location> locations;
  };

  // Opens every module's builds, waiting as `options` allow. Fails past a limit on the request.
  static absl::StatusOr<std::vector<ModuleLookup>> OpenAll(Library& library, const Modules& modules,
                                                           const v1::SymbolizeOptions& options,
                                                           const Call& call);

  const v1::ModuleResult& result() const { return result_; }
  bool ok() const { return result_.status() == v1::MODULE_STATUS_OK; }
  int address_count() const { return module_->addresses_size(); }

  // Needs ok(). Calls `visit(group)`, which returns a status, until it fails or the addresses end.
  template <typename Visit>
  absl::Status ForEachGroup(Visit&& visit) const {
    std::array<VirtualAddress, kGroupSize> addresses;
    std::array<Location, kGroupSize> locations;
    for (size_t next = 0; next < static_cast<size_t>(address_count());) {
      const Group group = LookUpGroup(next, addresses, locations);
      RETURN_IF_ERROR(visit(group));
      next += group.addresses.size();
    }
    return absl::OkStatus();
  }

 private:
  // Small enough that a group's records are still in the processor's cache when it is visited.
  static constexpr size_t kGroupSize = 128;

  class Opener;

  explicit ModuleLookup(const v1::Module& module) : module_(&module) {}

  Group LookUpGroup(size_t first, std::span<VirtualAddress> addresses,
                    std::span<Location> locations) const;

  const v1::Module* module_;
  v1::ModuleResult result_;
  // The module's own build or, in an APK, one for each of the result's members.
  std::vector<Target> targets_;
  // Each address's member. Empty if the first target answers for all.
  std::vector<uint32_t> members_;
};

}  // namespace telesym
