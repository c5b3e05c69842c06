// Asks the lookup engine about the locations of one mapping of a profile.
#pragma once

#include <span>
#include <string>

#include "core/profile/frame_writer.h"
#include "core/profile/placement.h"
#include "server/rpc/module_lookup.h"
#include "telesym/v1/profile.pb.h"

namespace telesym::profile {

// The profile and the positions must outlive it.
class MappingLookup {
 public:
  // `locations` are positions in the profile.
  MappingLookup(pprof::Profile& profile, int mapping, std::span<const int> locations);

  int position() const { return position_; }
  const pprof::Mapping& mapping() const { return profile_->mapping(position_); }
  absl::string_view filename() const { return filename_; }
  const Placement& placement() const { return placement_; }
  std::span<const int> locations() const { return locations_; }
  // Empty if the mapping has none.
  const std::string& id() const { return id_; }

  // Needs an ID.
  v1::Module AsModule() const;

  // Gives the locations the frames that `answers` has for AsModule(), and says how that went.
  absl::Status Fill(const ModuleLookup& answers, FrameWriter& writer,
                    v1::ProfileMapping& out) const;

  // Sets the mapping's flags, and its counts in the reply.
  void Conclude(const Resolution& resolution, v1::ProfileMapping& out) const;

 private:
  pprof::Profile* profile_;
  int position_;
  std::span<const int> locations_;
  absl::string_view filename_;
  Placement placement_;
  std::string id_;
};

// A string of the profile, cut to the size of a path: any number of mappings may share it.
absl::string_view ShortString(const pprof::Profile& profile, int64_t number);

}  // namespace telesym::profile
