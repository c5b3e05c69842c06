#include "server/rpc/module_lookup.h"

#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "core/base/text.h"
#include "core/convert/conflict.h"
#include "server/metrics/metrics.h"

namespace telesym {
namespace {

constexpr int kMaxModules = 10'000;
constexpr int64_t kMaxAddresses = 1'000'000;
// Each address is tried against each segment.
constexpr int kMaxSegments = 256;
constexpr size_t kMaxNameInMessage = 256;

absl::Status CheckLimits(const Modules& modules) {
  int64_t addresses = 0;
  for (const v1::Module& module : modules) addresses += module.addresses_size();
  if (modules.size() <= kMaxModules && addresses <= kMaxAddresses) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "the request has %d modules and %d addresses, and the limits are %d and %d; split it",
      modules.size(), addresses, kMaxModules, kMaxAddresses));
}

absl::Duration MaxWait(const v1::SymbolizeOptions& options) {
  if (!options.has_max_wait()) return Call::kMaxWait;
  return absl::Seconds(options.max_wait().seconds()) +
         absl::Nanoseconds(options.max_wait().nanos());
}

bool HasFileOffsets(const v1::Module& module) {
  return module.address_kind() == v1::ADDRESS_KIND_FILE_OFFSET ||
         (module.address_kind() == v1::ADDRESS_KIND_ABSOLUTE_ADDRESS && module.has_mapping());
}

}  // namespace

const OpenBuild::Member* MemberAt(const OpenBuild& apk, uint64_t offset) {
  const auto after =
      std::ranges::upper_bound(apk.members, offset, {}, &OpenBuild::Member::file_offset);
  if (after == apk.members.begin()) return nullptr;
  const OpenBuild::Member& member = *(after - 1);
  return offset - member.file_offset < member.size ? &member : nullptr;
}

absl::Status CheckSameCode(const OpenBuild::Member& member, const OpenBuild& build) {
  for (const FileFacts& stored : build.code) {
    if (const std::optional<std::string> conflict = FindConflict(member.facts, stored)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the library has the same ID as the stored build ", build.id, ", but ", *conflict));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<ModuleId> CheckedId(const v1::Module& module) {
  const v1::AddressKind kind = module.address_kind();
  const bool placed = module.placement_case() != v1::Module::PLACEMENT_NOT_SET;
  if (kind == v1::ADDRESS_KIND_UNSPECIFIED || !v1::AddressKind_IsValid(kind)) {
    return absl::InvalidArgumentError("set address_kind to say what the addresses are");
  }
  if (kind == v1::ADDRESS_KIND_ABSOLUTE_ADDRESS && !placed) {
    return absl::InvalidArgumentError("absolute addresses need a mapping, or a kernel's _stext");
  }
  if (module.has_kernel_stext() && module.kernel_stext() == 0) {
    return absl::InvalidArgumentError("_stext is 0, as kallsyms shows it without permission");
  }
  if (module.mapping().limit() != 0 && module.mapping().limit() <= module.mapping().start()) {
    return absl::InvalidArgumentError("the mapping's limit must be past its start, or 0");
  }
  if (module.segments_size() > kMaxSegments) {
    return absl::InvalidArgumentError(
        absl::StrFormat("it has more segments than the limit of %d", kMaxSegments));
  }
  if (module.has_library()) {
    if (!HasFileOffsets(module)) {
      return absl::InvalidArgumentError("a library in an APK needs file offsets, or a mapping");
    }
    RETURN_IF_ERROR(About("library", ModuleId::Parse(module.library().id()).status()));
  }
  return ModuleId::Parse(module.id());
}

// Opens a request's builds in two rounds: the modules' own, then the libraries that the addresses
// of APKs fall in. Within a round, every load starts before any is waited for.
class ModuleLookup::Opener {
 public:
  Opener(Library& library, const v1::SymbolizeOptions& options, const Call& call)
      : library_(library),
        call_(call),
        end_(call.EndOfWait(MaxWait(options))),
        end_for_cached_(call.EndOfWait(std::min(MaxWait(options), Call::kMaxWaitForCheck))) {}

  absl::Status Open(std::span<ModuleLookup> lookups) {
    std::vector<std::pair<ModuleLookup*, BuildCache::Ticket>> tickets;
    for (ModuleLookup& lookup : lookups) {
      if (const absl::StatusOr<ModuleId> id = CheckedId(*lookup.module_); id.ok()) {
        tickets.emplace_back(&lookup, library_.Open(*id));
      } else {
        lookup.result_ = Unsupported(id.status());
      }
    }
    for (const auto& [lookup, ticket] : tickets) {
      ASSIGN_OR_RETURN(const std::optional<BuildOrError> build, Await(ticket));
      RETURN_IF_ERROR(Use(*lookup, build));
    }
    for (const Wanted& wanted : wanted_) RETURN_IF_ERROR(UseLibrary(wanted));
    return absl::OkStatus();
  }

 private:
  struct Wanted {
    ModuleLookup* lookup;
    std::shared_ptr<const OpenBuild> apk;  // It owns the embedding's segments.
    const OpenBuild::Member* member;       // Null if the APK is not stored.
    Target::Embedding embedding;
    absl::StatusOr<BuildCache::Ticket> ticket;
  };

  absl::StatusOr<std::optional<BuildOrError>> Await(const BuildCache::Ticket& ticket) const {
    std::optional<BuildOrError> build = call_.Await(ticket, ticket.build ? end_for_cached_ : end_);
    if (!build && call_.cancelled()) return CallCancelled();
    return build;
  }

  absl::StatusOr<BuildCache::Ticket> OpenLibrary(const std::string& text) {
    ASSIGN_OR_RETURN(const ModuleId id, ModuleId::Parse(text));
    return library_.Open(id);
  }

  absl::Status Use(ModuleLookup& lookup, const std::optional<BuildOrError>& build) {
    const v1::Module& module = *lookup.module_;
    const auto apk = build && build->ok() && (**build)->is_apk ? **build : nullptr;
    if (module.has_library()) {
      WantNamedLibrary(lookup, apk);
    } else if (apk && HasFileOffsets(module)) {
      lookup.result_ = ResultOf(build);
      return WantMembers(lookup, apk);
    } else {
      lookup.result_ = lookup.targets_.emplace_back(module, build).result();
    }
    return absl::OkStatus();
  }

  void WantNamedLibrary(ModuleLookup& lookup, const std::shared_ptr<const OpenBuild>& apk) {
    const v1::EmbeddedLibrary& library = lookup.module_->library();
    Wanted wanted = {&lookup, apk, nullptr, {library.file_offset(), {}}, OpenLibrary(library.id())};
    const OpenBuild::Member* member = apk ? MemberAt(*apk, library.file_offset()) : nullptr;
    if (member != nullptr && member->file_offset == library.file_offset()) {
      wanted.member = member;
      if (lookup.module_->segments().empty()) wanted.embedding.segments = member->segments;
    }
    wanted_.push_back(std::move(wanted));
  }

  absl::Status WantMembers(ModuleLookup& lookup, const std::shared_ptr<const OpenBuild>& apk) {
    const AddressResolver to_offset(PlacementOf(*lookup.module_));
    absl::flat_hash_map<const OpenBuild::Member*, uint32_t> numbers = {{nullptr, 0}};
    lookup.members_.reserve(lookup.address_count());
    for (const uint64_t address : lookup.module_->addresses()) {
      const auto* member = MemberAt(*apk, static_cast<uint64_t>(to_offset.Resolve(address)));
      const auto [entry, added] = numbers.try_emplace(member, numbers.size());
      lookup.members_.push_back(entry->second);
      if (!added) continue;
      if (wanted_.size() >= kMaxModules) {
        return absl::InvalidArgumentError(absl::StrFormat(
            "the addresses fall in more libraries than the limit of %d; split them", kMaxModules));
      }
      wanted_.push_back({&lookup,
                         apk,
                         member,
                         {member->file_offset, member->segments},
                         member->error.empty() ? OpenLibrary(member->facts.id())
                                               : absl::InvalidArgumentError(member->error)});
    }
    return absl::OkStatus();
  }

  absl::Status UseLibrary(const Wanted& wanted) {
    std::optional<BuildOrError> build;
    if (wanted.ticket.ok()) {
      ASSIGN_OR_RETURN(build, Await(*wanted.ticket));
    } else {
      build = wanted.ticket.status();
    }
    if (wanted.member != nullptr && build && build->ok()) {
      if (absl::Status same = CheckSameCode(*wanted.member, ***build); !same.ok()) build = same;
    }
    const std::string name = wanted.member != nullptr ? wanted.member->name : "";
    ModuleLookup& lookup = *wanted.lookup;
    const v1::ModuleResult& result =
        lookup.targets_.emplace_back(*lookup.module_, build, wanted.embedding).result();
    if (lookup.module_->has_library()) {
      lookup.result_ = result;
    } else if (result.status() == v1::MODULE_STATUS_PENDING ||
               result.status() == v1::MODULE_STATUS_UNAVAILABLE) {
      lookup.result_.set_status(result.status());
      lookup.result_.set_message(absl::StrCat(name, ": ", result.message()));
    }
    v1::MemberResult& member = *lookup.result_.add_members();
    member.set_name(name);
    member.set_file_offset(wanted.embedding.file_offset);
    *member.mutable_result() = result;
    return absl::OkStatus();
  }

  Library& library_;
  const Call& call_;
  const absl::Time end_;
  const absl::Time end_for_cached_;
  std::vector<Wanted> wanted_;
};

absl::StatusOr<std::vector<ModuleLookup>> ModuleLookup::OpenAll(Library& library,
                                                                const Modules& modules,
                                                                const v1::SymbolizeOptions& options,
                                                                const Call& call) {
  RETURN_IF_ERROR(CheckLimits(modules));
  std::vector<ModuleLookup> lookups;
  lookups.reserve(modules.size());
  for (const v1::Module& module : modules) lookups.push_back(ModuleLookup(module));
  RETURN_IF_ERROR(Opener(library, options, call).Open(lookups));
  for (ModuleLookup& lookup : lookups) {
    metrics::CountModule(
        absl::StripPrefix(v1::ModuleStatus_Name(lookup.result_.status()), "MODULE_STATUS_"),
        lookup.address_count());
    if (lookup.result_.status() == v1::MODULE_STATUS_NOT_FOUND) {
      const v1::Module& module = *lookup.module_;
      library.wanted().Count(
          *ModuleId::Parse(module.has_library() ? module.library().id() : module.id()),
          module.name(), module.addresses_size(), absl::Now());
    }
    if (lookup.ok() || lookup.module_->name().empty()) continue;
    const std::string name = ValidUtf8(lookup.module_->name().substr(0, kMaxNameInMessage));
    lookup.result_.set_message(absl::StrCat(name, ": ", lookup.result_.message()));
  }
  return lookups;
}

ModuleLookup::Group ModuleLookup::LookUpGroup(size_t first, std::span<VirtualAddress> addresses,
                                              std::span<Location> locations) const {
  size_t count = std::min(addresses.size(), address_count() - first);
  uint32_t member = result_.members_size();
  const Target* target = targets_.data();
  if (!members_.empty()) {
    member = members_[first];
    const std::span run = std::span(members_).subspan(first, count);
    count = std::ranges::find_if(run, [&](uint32_t m) { return m != member; }) - run.begin();
    target = member == 0 ? nullptr : &targets_[member - 1];
  }
  addresses = addresses.first(count);
  locations = locations.first(count);
  if (target == nullptr) return {nullptr, v1::ADDRESS_STATUS_NO_MEMBER, 0, addresses, locations};
  if (!target->ok())
    return {nullptr, v1::ADDRESS_STATUS_MEMBER_FAILED, member, addresses, locations};
  const uint64_t* sent = module_->addresses().data() + first;
  const AddressResolver resolver = target->resolver();
  for (size_t i = 0; i < count; ++i) addresses[i] = resolver.Resolve(sent[i]);
  target->index().Lookup(addresses, locations);
  return {target, v1::ADDRESS_STATUS_OK, member, addresses, locations};
}

}  // namespace telesym
