#include "server/rpc/module_lookup.h"

#include "absl/strings/str_format.h"
#include "core/base/text.h"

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

// The module's ID, if its fields can work together.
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
  return ModuleId::Parse(module.id());
}

absl::Duration MaxWait(const v1::SymbolizeOptions& options) {
  if (!options.has_max_wait()) return Call::kMaxWait;
  return absl::Seconds(options.max_wait().seconds()) +
         absl::Nanoseconds(options.max_wait().nanos());
}

v1::ModuleStatus StatusOfError(const absl::Status& error) {
  switch (error.code()) {
    case absl::StatusCode::kNotFound:
      return v1::MODULE_STATUS_NOT_FOUND;
    case absl::StatusCode::kFailedPrecondition:
      return v1::MODULE_STATUS_AMBIGUOUS;
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kCancelled:
      return v1::MODULE_STATUS_UNAVAILABLE;
    default:
      return v1::MODULE_STATUS_MALFORMED;
  }
}

v1::SymbolSource ToApi(SymbolSource source) {
  switch (source) {
    case SymbolSource::kDynamicSymbols:
      return v1::SYMBOL_SOURCE_DYNAMIC_SYMBOLS;
    case SymbolSource::kSymbolTable:
      return v1::SYMBOL_SOURCE_SYMBOL_TABLE;
    case SymbolSource::kKallsyms:
      return v1::SYMBOL_SOURCE_KALLSYMS;
    case SymbolSource::kGoTables:
      return v1::SYMBOL_SOURCE_GO_TABLES;
    case SymbolSource::kBreakpad:
      return v1::SYMBOL_SOURCE_BREAKPAD;
    case SymbolSource::kGsym:
      return v1::SYMBOL_SOURCE_GSYM;
    case SymbolSource::kDwarf:
      return v1::SYMBOL_SOURCE_DWARF;
    default:
      return v1::SYMBOL_SOURCE_UNSPECIFIED;
  }
}

}  // namespace

absl::Status ReplyTooLarge() {
  return absl::ResourceExhaustedError("the reply passes the limit of 64 MiB; send fewer addresses");
}

v1::LayoutSource ToApi(LayoutSource source) {
  switch (source) {
    case LayoutSource::kBinary:
      return v1::LAYOUT_SOURCE_BINARY;
    case LayoutSource::kInferred:
      return v1::LAYOUT_SOURCE_INFERRED;
    default:
      return v1::LAYOUT_SOURCE_UNSPECIFIED;
  }
}

v1::ModuleResult ResultOf(const std::optional<BuildOrError>& build) {
  v1::ModuleResult result;
  if (!build) {
    result.set_status(v1::MODULE_STATUS_PENDING);
    result.set_message("the build is being loaded or indexed; ask again");
  } else if (!build->ok()) {
    result.set_status(StatusOfError(build->status()));
    result.set_message(ValidUtf8(build->status().message()));
  } else {
    const OpenBuild& open = ***build;
    result.set_status(v1::MODULE_STATUS_OK);
    result.set_id(open.id);
    result.set_generation(open.generation);
    result.set_symbol_source(ToApi(open.index.properties().symbol_source));
  }
  return result;
}

absl::StatusOr<std::vector<ModuleLookup>> ModuleLookup::OpenAll(Library& library,
                                                                const Modules& modules,
                                                                const v1::SymbolizeOptions& options,
                                                                const Call& call) {
  RETURN_IF_ERROR(CheckLimits(modules));
  std::vector<ModuleLookup> lookups;
  lookups.reserve(modules.size());
  // Every load starts before any is waited for.
  std::vector<std::pair<ModuleLookup*, BuildCache::Ticket>> tickets;
  for (const v1::Module& module : modules) {
    ModuleLookup& lookup = lookups.emplace_back(ModuleLookup(module));
    if (const absl::StatusOr<ModuleId> id = CheckedId(module); id.ok()) {
      tickets.emplace_back(&lookup, library.Open(*id));
    } else {
      lookup.Fail(v1::MODULE_STATUS_UNSUPPORTED_INPUT, id.status().message());
    }
  }
  const absl::Time end = call.EndOfWait(MaxWait(options));
  const absl::Time end_for_cached =
      call.EndOfWait(std::min(MaxWait(options), Call::kMaxWaitForCheck));
  for (const auto& [lookup, ticket] : tickets) {
    const std::optional<BuildOrError> build =
        call.Await(ticket, ticket.build ? end_for_cached : end);
    if (!build && call.cancelled()) return absl::CancelledError("the call was cancelled");
    lookup->Use(build);
  }
  return lookups;
}

void ModuleLookup::Fail(v1::ModuleStatus status, absl::string_view message) {
  const std::string name = ValidUtf8(module_->name().substr(0, kMaxNameInMessage));
  result_.set_message(absl::StrCat(name, name.empty() ? "" : ": ", message));
  result_.set_status(status);
}

void ModuleLookup::Use(const std::optional<BuildOrError>& build) {
  result_ = ResultOf(build);
  if (!ok()) return Fail(result_.status(), result_.message());
  build_ = **build;
  const index_format::Properties& properties = build_->index.properties();
  AddressResolver::Options options;
  options.architecture = properties.architecture;
  options.return_addresses = module_->return_addresses();
  if (module_->address_kind() == v1::ADDRESS_KIND_FILE_OFFSET) {
    UseSegments(options);
  } else if (module_->address_kind() == v1::ADDRESS_KIND_VIRTUAL_ADDRESS) {
    // These are what the index holds.
  } else if (module_->has_mapping()) {
    const v1::Mapping& mapping = module_->mapping();
    options.window.start = mapping.start();
    if (mapping.limit() != 0) options.window.end = mapping.limit();
    options.window_base = mapping.file_offset();
    UseSegments(options);
  } else if (properties.kernel_stext != 0) {
    // Some kernels have code before _stext, so this is a shift with no bounds.
    options.window_base = properties.kernel_stext - module_->kernel_stext();
  } else {
    Fail(v1::MODULE_STATUS_UNSUPPORTED_INPUT,
         "the stored build has no _stext; upload the kernel's vmlinux, or send a mapping");
  }
  resolver_ = AddressResolver(options);
}

void ModuleLookup::UseSegments(AddressResolver::Options& options) {
  const LayoutSource stored = build_->index.properties().layout_source;
  if (!module_->segments().empty()) {
    segments_ = std::make_unique<std::vector<Segment>>();
    for (const v1::Segment& segment : module_->segments()) {
      segments_->push_back({FileOffset{segment.file_offset()},
                            VirtualAddress{segment.virtual_address()}, segment.file_size()});
    }
    options.segments = *segments_;
    result_.set_layout_source(v1::LAYOUT_SOURCE_REQUEST);
  } else if (ToApi(stored) != v1::LAYOUT_SOURCE_UNSPECIFIED) {
    options.segments = build_->index.segments();
    result_.set_layout_source(ToApi(stored));
  } else if (stored == LayoutSource::kBinariesDisagree) {
    Fail(v1::MODULE_STATUS_LAYOUT_UNKNOWN,
         "the stored binaries disagree about file offsets; send the running binary's segments, or "
         "virtual addresses");
  } else {
    Fail(v1::MODULE_STATUS_LAYOUT_UNKNOWN,
         "the stored files do not say where the code lies in the binary; upload the binary, or "
         "send its segments or virtual addresses");
  }
}

}  // namespace telesym
