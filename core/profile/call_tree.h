// A profile's samples as trees of calls between functions, for one sample type.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/profile/pprof.pb.h"

namespace telesym::profile {

// What a frame counts towards: a name in a module, whether inlined or not.
struct FrameName {
  std::string name;    // For an unresolved frame, its module's in brackets.
  std::string module;  // The file's name without its folder.
  std::string file;    // The source file of the first frame that was met.
  bool resolved = false;
  bool inferred = false;

  // The name, marked if it is inferred.
  std::string Label() const;
};

// The nodes are in preorder, so the first is the root and a parent comes before its children.
struct CallTree {
  struct Node {
    uint32_t function;  // Not for the root.
    uint32_t parent;    // Not for the root.
    uint32_t depth;
    bool inlined;  // Into the parent.
    int64_t self;
    int64_t total;
  };

  std::vector<Node> nodes;
};

struct Thread {
  std::optional<int64_t> pid;
  std::optional<int64_t> tid;
  std::string process;
  std::string name;
  CallTree tree;  // The heaviest child comes first.

  // Such as "nginx (pid 7), worker (tid 9)".
  std::string Label() const;
};

struct Calls {
  std::string sample_type;
  std::string unit;
  int64_t total = 0;
  std::vector<FrameName> functions;
  std::vector<Thread> threads;  // Heaviest first. A profile with no labels has one.
};

// `profile` is checked. `sample_type` is a type's name or, for the profile's default, empty. Like
// pprof, it leaves out the frames that the profile's `drop_frames` names.
absl::StatusOr<Calls> GatherCalls(const pprof::Profile& profile, absl::string_view sample_type);

// One tree for all the threads, with children in order of name. With `by_thread`, each thread is
// an outermost frame, and is added to the functions.
CallTree MergeThreads(Calls& calls, bool by_thread);

}  // namespace telesym::profile
