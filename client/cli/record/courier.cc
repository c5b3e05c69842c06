#include "client/cli/record/courier.h"

#include <malloc.h>
#include <unistd.h>

#include <filesystem>
#include <utility>

#include "absl/time/clock.h"
#include "client/cli/profile/summary.h"
#include "client/cli/record/output.h"
#include "core/base/status_macros.h"
#include "telesym/v1/profile.pb.h"

namespace telesym::cli {
namespace {

bool IsOutage(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status) ||
         absl::IsUnauthenticated(status);
}

absl::Status UploadOne(const client::Client& client, const std::string& id,
                       profiler::Binary& binary) {
  client::UploadOptions options;
  options.name = std::filesystem::path(binary.path).filename();
  if (binary.is_kernel) {
    ASSIGN_OR_RETURN(binary.file, profiler::Kernel::CoreSymbols());
    options.id = id;
  }
  return client.Upload(binary.file.value(), options).status();
}

}  // namespace

Courier::Courier(client::Client client, absl::Duration timeout, bool symbolize)
    : client_(std::move(client)),
      timeout_(timeout),
      symbolize_(symbolize),
      thread_(&Courier::Work, this) {}

Courier::~Courier() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Courier::Send(Parcel parcel) {
  const std::scoped_lock lock(mutex_);
  if (waiting_ && symbolize_) {
    Say(waiting_->path + " stays unsymbolized: the daemon is slower than the interval");
  }
  waiting_ = std::move(parcel);
  changed_.notify_one();
}

void Courier::Work() {
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return waiting_ || closing_; });
    std::optional<Parcel> parcel = std::exchange(waiting_, std::nullopt);
    lock.unlock();
    if (!parcel) return;
    Deliver(*std::move(parcel));
    malloc_trim(0);
  }
}

void Courier::Deliver(Parcel parcel) const {
  absl::Status status = Upload(std::move(parcel.binaries));
  if (!status.ok()) Say(absl::StrCat("cannot upload: ", status.message()));
  if (!symbolize_) return;
  if (!IsOutage(status)) status = Symbolize(parcel);
  if (status.ok()) return;
  Say(absl::StrCat(parcel.path, " stays unsymbolized, for `telesym profile` to finish later: ",
                   status.message()));
}

absl::Status Courier::Upload(std::map<std::string, profiler::Binary> binaries) const {
  // Claiming a build that cannot be sent would keep other agents from sending it.
  std::erase_if(binaries,
                [](const auto& entry) { return !entry.second.file && !entry.second.is_kernel; });
  if (binaries.empty()) return absl::OkStatus();
  v1::FindMissingRequest request;
  request.set_claim(true);
  for (const auto& [id, binary] : binaries) request.add_ids(id);
  ASSIGN_OR_RETURN(const auto response, client_.Call<v1::FindMissingResponse>(request));
  for (const std::string& id : response.missing_ids()) {
    auto entry = binaries.extract(id);
    if (!entry) continue;
    const std::string& path = entry.mapped().path;
    const absl::Status status = About(path, UploadOne(client_, id, entry.mapped()));
    if (IsOutage(status)) return status;
    Say(status.ok() ? absl::StrCat("uploaded ", path, " as ", id)
                    : absl::StrCat("cannot upload ", status.message()));
  }
  return absl::OkStatus();
}

absl::Status Courier::Symbolize(const Parcel& parcel) const {
  v1::SymbolizeProfileRequest request;
  request.set_profile(parcel.contents);
  const absl::Time deadline = absl::Now() + timeout_;
  ASSIGN_OR_RETURN(auto response, client_.Call<v1::SymbolizeProfileResponse>(request));
  for (absl::Duration pause = absl::Milliseconds(100);
       response.ask_again() && absl::Now() + pause < deadline; pause *= 2) {
    absl::SleepFor(pause);
    auto later = client_.Call<v1::SymbolizeProfileResponse>(request);
    if (!later.ok()) break;
    response = *std::move(later);
  }
  if (response.profile().empty()) return absl::InternalError("the daemon sent no profile");
  if (access(parcel.path.c_str(), F_OK) != 0) return absl::NotFoundError("it has been moved");
  RETURN_IF_ERROR(WriteAtomically(parcel.path, response.profile()));
  std::vector<std::string> lines = Summary(response, /*max_modules=*/3);
  lines[0] = absl::StrCat("symbolized ", parcel.path, ": ", lines[0]);
  for (const std::string& line : lines) Say(line);
  return absl::OkStatus();
}

}  // namespace telesym::cli
