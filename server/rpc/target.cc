#include "server/rpc/target.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/base/text.h"

namespace telesym {
namespace {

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

// Segments cannot give any other load address, since patchelf moves the lowest.
bool MayLoadAtZero(const v1::Module& module) {
  return module.segments().empty() ||
         std::ranges::count(module.segments(), 0, &v1::Segment::virtual_address) != 0;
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
    case SymbolSource::kDex:
      return v1::SYMBOL_SOURCE_DEX;
    case SymbolSource::kR8Mapping:
      return v1::SYMBOL_SOURCE_R8_MAPPING;
    default:
      return v1::SYMBOL_SOURCE_UNSPECIFIED;
  }
}

}  // namespace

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
    if (!open.left_out.empty()) {
      const OpenBuild::LeftOut& part = open.left_out.back();
      result.set_message(ValidUtf8(absl::StrCat(part.name, ": left out: ", part.cause.message())));
    }
  }
  return result;
}

v1::ModuleResult Unsupported(const absl::Status& cause) {
  v1::ModuleResult result;
  result.set_status(v1::MODULE_STATUS_UNSUPPORTED_INPUT);
  result.set_message(ValidUtf8(cause.message()));
  return result;
}

AddressResolver::Options PlacementOf(const v1::Module& module) {
  AddressResolver::Options options;
  options.return_addresses = module.return_addresses();
  if (module.address_kind() == v1::ADDRESS_KIND_ABSOLUTE_ADDRESS && module.has_mapping()) {
    options.window.start = module.mapping().start();
    if (module.mapping().limit() != 0) options.window.end = module.mapping().limit();
    options.window_base = module.mapping().file_offset();
  }
  return options;
}

Target::Target(const v1::Module& module, const std::optional<BuildOrError>& build,
               const Embedding& embedding)
    : result_(ResultOf(build)) {
  if (!ok()) return;
  build_ = **build;
  const index_format::Properties& properties = index().properties();
  AddressResolver::Options options = PlacementOf(module);
  options.architecture = properties.architecture;
  const bool absolute = module.address_kind() == v1::ADDRESS_KIND_ABSOLUTE_ADDRESS;
  if (build_->is_apk) {
    Fail(v1::MODULE_STATUS_UNSUPPORTED_INPUT,
         "an APK has only file offsets; for anything else, ask by its library's build ID");
  } else if (properties.symbol_source == SymbolSource::kR8Mapping) {
    Fail(v1::MODULE_STATUS_UNSUPPORTED_INPUT,
         "a mapping has no addresses; `telesym crash` applies it to a crash report");
  } else if (absolute && module.has_kernel_stext()) {
    if (properties.kernel_stext == 0) {
      Fail(v1::MODULE_STATUS_UNSUPPORTED_INPUT,
           "the stored build has no _stext; upload the kernel's vmlinux, or send a mapping");
    }
    // Some kernels have code before _stext, so this is a shift with no bounds.
    options.window_base = properties.kernel_stext - module.kernel_stext();
  } else if (properties.address_base == AddressBase::kStext) {
    Fail(v1::MODULE_STATUS_UNSUPPORTED_INPUT,
         "only a kallsyms listing is stored; send absolute addresses with kernel_stext, or upload "
         "vmlinux");
  } else if (properties.address_base == AddressBase::kLoadAddress && !MayLoadAtZero(module)) {
    Fail(v1::MODULE_STATUS_LAYOUT_UNKNOWN,
         "the stored symbols count from the program's load address; upload the binary");
  } else if (module.address_kind() != v1::ADDRESS_KIND_VIRTUAL_ADDRESS) {
    FindSegments(module, embedding);
    options.window_base -= embedding.file_offset;
    options.segments = segments_;
  }
  resolver_ = AddressResolver(options);
}

void Target::Fail(v1::ModuleStatus status, absl::string_view message) {
  result_.set_status(status);
  result_.set_message(std::string(message));
}

void Target::FindSegments(const v1::Module& module, const Embedding& embedding) {
  const LayoutSource stored = index().properties().layout_source;
  if (!embedding.segments.empty()) {
    segments_.assign(embedding.segments.begin(), embedding.segments.end());
    result_.set_layout_source(v1::LAYOUT_SOURCE_BINARY);
  } else if (!module.segments().empty()) {
    for (const v1::Segment& segment : module.segments()) {
      segments_.push_back({FileOffset{segment.file_offset()},
                           VirtualAddress{segment.virtual_address()}, segment.file_size()});
    }
    result_.set_layout_source(v1::LAYOUT_SOURCE_REQUEST);
  } else if (ToApi(stored) != v1::LAYOUT_SOURCE_UNSPECIFIED) {
    segments_.assign(index().segments().begin(), index().segments().end());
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

std::optional<FileOffset> Target::FileOffsetOf(VirtualAddress address) const {
  for (const Segment& segment : segments_) {
    const uint64_t into = static_cast<uint64_t>(address) - static_cast<uint64_t>(segment.address);
    if (ok() && into < segment.file_size) {
      return FileOffset{static_cast<uint64_t>(segment.offset) + into};
    }
  }
  return std::nullopt;
}

}  // namespace telesym
