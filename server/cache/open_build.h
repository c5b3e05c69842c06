// A build that is ready to answer.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/convert/file_facts.pb.h"
#include "core/index/index.h"

namespace telesym {

// As Index::Open, for a stored file. One of up to 64 MiB is copied to memory first, so that nothing
// that later happens to the file can change an answer or raise SIGBUS.
absl::StatusOr<Index> OpenStoredIndex(const File& file);

struct OpenBuild {
  // A stored file that could not be converted, and so is not in the index.
  struct LeftOut {
    std::string name;
    std::string sha256;
    absl::Status cause;
  };

  // A library or a DEX file in an APK.
  struct Member {
    std::string name;
    uint64_t file_offset;
    uint64_t size;
    FileFacts facts;
    std::string error;  // Why it was refused.
    std::vector<Segment> segments;
  };

  std::string id;
  std::string generation;
  Index index;
  std::vector<LeftOut> left_out = {};
  // As in Inputs.
  std::vector<std::string> needs = {};
  std::vector<std::string> missing = {};
  int disputed = 0;
  std::vector<FileFacts> code = {};          // The CodeFacts of each of its own files.
  std::vector<std::string> file_names = {};  // As uploaded.
  bool is_apk = false;
  std::vector<Member> members = {};  // By offset.
  // Those that a device must extract, and so have no offset.
  std::vector<Member> compressed_members = {};
};

// NOT_FOUND for an unknown ID, FAILED_PRECONDITION for an alias of several builds, and UNAVAILABLE
// for a fault that may pass. Any other error means that the stored files cannot be indexed.
using BuildOrError = absl::StatusOr<std::shared_ptr<const OpenBuild>>;

}  // namespace telesym
