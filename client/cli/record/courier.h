// Deals with the daemon on a thread of its own, so that sampling never waits for it.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "client/cpp/client.h"
#include "client/profiler/recorder.h"

namespace telesym::cli {

class Courier {
 public:
  // A profile that has been written unsymbolized.
  struct Parcel {
    std::string path;
    std::string contents;
    // Those that the daemon lacks are uploaded first.
    std::map<std::string, profiler::Binary> binaries;
  };

  // With `symbolize`, each file is replaced by its symbolized form.
  Courier(client::Client client, absl::Duration timeout, bool symbolize);
  // Finishes what it has been given.
  ~Courier();

  // Returns at once. One parcel may wait while another is dealt with; a third takes its place.
  void Send(Parcel parcel);

 private:
  void Work();
  void Deliver(Parcel parcel) const;
  absl::Status Upload(std::map<std::string, profiler::Binary> binaries) const;
  absl::Status Symbolize(const Parcel& parcel) const;

  const client::Client client_;
  const absl::Duration timeout_;
  const bool symbolize_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Parcel> waiting_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace telesym::cli
