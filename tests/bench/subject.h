// Every use that the benchmark makes of the engine, the converter, the index's format and the
// client's answers.
#pragma once

#include <span>
#include <string>

#include "absl/strings/match.h"
#include "client/cpp/answers.h"
#include "core/base/mapped_memory.h"
#include "core/base/status_macros.h"
#include "core/convert/convert.h"
#include "server/rpc/module_lookup.h"
#include "tests/bench/pass.h"

namespace telesym::bench {

// The addresses are virtual ones or, for an APK, offsets into it.
inline Modules RequestFor(const std::string& id, Addresses addresses) {
  Modules modules;
  v1::Module& module = *modules.Add();
  module.set_id(id);
  module.set_address_kind(absl::StartsWith(id, "apk:") ? v1::ADDRESS_KIND_FILE_OFFSET
                                                       : v1::ADDRESS_KIND_VIRTUAL_ADDRESS);
  module.mutable_addresses()->Add(addresses.begin(), addresses.end());
  return modules;
}

// The daemon's engine, less the writing of a reply.
template <bool kDemangled>
absl::Status ReadFromEngine(Library& library, const Modules& request, Tally& total) {
  ASSIGN_OR_RETURN(const auto lookups, ModuleLookup::OpenAll(library, request, {}, {}));
  if (!lookups[0].ok()) return absl::InternalError(lookups[0].result().message());
  return lookups[0].ForEachGroup([&](const ModuleLookup::Group& group) {
    if (group.target == nullptr) return absl::InternalError("an offset is in no library");
    const Index& index = group.target->index();
    // A local copy, which the compiler can keep in registers, as it does the peers'.
    Tally tally = total;
    for (const Location location : group.locations) {
      tally.Address([&] {
        index.ForEachFrame(location, [&](uint32_t function, SourcePosition position) {
          absl::string_view name = kDemangled ? index.DisplayName(function) : "";
          if (name.empty()) name = index.LinkageName(function);
          tally.Frame(name, index.FilePath(position.file()), position.line());
        });
      });
    }
    total = tally;
    return absl::OkStatus();
  });
}

inline absl::Status ReadAnswers(const client::ModuleAnswers& answers, bool demangled,
                                Tally& total) {
  if (!answers.ok()) return absl::InternalError(answers.result().message());
  Tally tally = total;
  for (size_t i = 0; i < answers.size(); ++i) {
    tally.Address([&] {
      for (const client::Frame frame : answers[i].frames()) {
        tally.Frame(demangled ? frame.function() : frame.linkage_name(), frame.file(),
                    frame.line());
      }
    });
  }
  total = tally;
  return absl::OkStatus();
}

inline absl::Status ConvertOnThreads(std::span<const NamedBytes> files, const File& out,
                                     int threads) {
  return Convert(files, out, {.threads = threads});
}

// The bytes of an index that hold demangled names.
inline absl::StatusOr<uint64_t> DisplayNameBytes(const File& index) {
  RETURN_IF_ERROR(Index::Open(index).status());
  ASSIGN_OR_RETURN(const MappedMemory memory, MappedMemory::OfFile(index));
  const auto& header = *reinterpret_cast<const index_format::Header*>(memory.bytes().data());
  return header.sections[index_format::kDisplayNames].size +
         header.sections[index_format::kDisplayStrings].size;
}

}  // namespace telesym::bench
