// What `convert` needs of each file format, and the list of them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/address.h"
#include "core/base/bytes.h"
#include "core/convert/file_facts.pb.h"
#include "core/index/builder.h"

namespace telesym {

// One opened file.
class Source {
 public:
  // Where the file says that the code lies in the shipped binary.
  struct Layout {
    LayoutSource source = LayoutSource::kNone;
    std::vector<Segment> segments;
  };

  virtual ~Source() = default;

  // Everything but the `sha256:` IDs. The ID is empty if the file carries none.
  virtual FileFacts Facts() const = 0;
  virtual Layout FindLayout() const { return {}; }
  // How much debug information the file has, in any unit that compares files of one format.
  virtual uint64_t DebugInfoSize() const = 0;

  // Each adds what is sound, and returns a sentence for each thing that was not.
  virtual std::vector<std::string> AddDebugInfo(IndexBuilder& builder) const = 0;
  virtual std::vector<std::string> AddSymbols(IndexBuilder& builder) const = 0;
};

// Recognises a file by its content. `bytes` must outlive the result.
absl::StatusOr<std::unique_ptr<Source>> OpenSource(Bytes bytes);

}  // namespace telesym
