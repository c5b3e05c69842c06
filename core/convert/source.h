// What `convert` needs of each file format.
#pragma once

#include <compare>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "core/base/address.h"
#include "core/base/bytes.h"
#include "core/convert/code_outline.h"
#include "core/convert/file_facts.pb.h"
#include "core/index/builder.h"

namespace telesym {

class Source;

// What all the files of a conversion say, for a file that is not complete in itself.
struct Siblings {
  // The file that provides each key of FileFacts.
  absl::flat_hash_map<std::string, const Source*> providers;
  // Those of the files that are no supplements.
  absl::flat_hash_set<std::string> formats;
  // Only worked out if there are several formats.
  CodeOutline outline = {{}, {}};
  // The richest file's architecture, if any says.
  std::string architecture;
  // As in Source::Anchors.
  std::optional<uint64_t> load_address;
  std::optional<uint64_t> kernel_stext;
  // How many a reader may use.
  int threads = 1;
};

// One opened file.
class Source {
 public:
  // Where the file says that the code lies in the shipped binary.
  struct Layout {
    LayoutSource source = LayoutSource::kNone;
    std::vector<Segment> segments;
  };

  // Linked addresses that other formats count from.
  struct Anchors {
    std::optional<uint64_t> load_address;  // Of the lowest load segment, as linked.
    std::optional<uint64_t> kernel_stext;
  };

  struct Richness {
    SymbolSource kind = SymbolSource::kNone;
    uint64_t size = 0;  // In any unit that compares files of one kind.

    auto operator<=>(const Richness&) const = default;
  };

  using Warnings = std::vector<std::string>;

  virtual ~Source() = default;

  // What the format itself says. The ID is empty if the file carries none.
  virtual FileFacts Facts() const = 0;
  // Sets the fields that take a pass over the whole file, which a conversion can do without.
  virtual void AddDigests(FileFacts& /*facts*/) const {}
  // False if no device could name the file by its content, so that it must be given an ID.
  virtual bool ContentIsAnId() const { return true; }

  virtual Layout FindLayout() const { return {}; }
  virtual Anchors FindAnchors() const { return {}; }
  // The ranges of its sized symbols, if the file is one that the linker wrote.
  virtual std::vector<AddressRange> LinkedFunctions() const { return {}; }
  virtual Richness DebugInfo() const { return {}; }

  // Whether its debug information is worth reading after a richer file's, of the kind `richest`.
  virtual bool FillsIn(SymbolSource /*richest*/) const { return false; }

  // Each adds what is sound, and returns a sentence for each thing that was not. AddDebugInfo is
  // called at most once: for the richest file, for the next if that one warned or lacks a
  // supplement, and for any that FillsIn. AddSymbols is called for every file. Neither is called
  // for a supplement.
  virtual Warnings AddDebugInfo(const Siblings& /*siblings*/, IndexBuilder& /*builder*/) const {
    return {};
  }
  virtual Warnings AddSymbols(const Siblings& /*siblings*/, IndexBuilder& /*builder*/) const {
    return {};
  }

  // Each writes to an empty file: one of the facts' `members`, by its `entry`, or the file in the
  // form to store if the facts say `needs_rewriting`.
  virtual absl::Status WriteMember(int /*entry*/, const File& /*out*/) const {
    return absl::InvalidArgumentError("it has no members");
  }
  virtual absl::Status Rewrite(const File& /*out*/) const {
    return absl::InvalidArgumentError("it has no other form");
  }
};

}  // namespace telesym
