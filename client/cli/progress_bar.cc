#include "client/cli/progress_bar.h"

#include "absl/strings/str_format.h"
#include "client/cli/console.h"
#include "client/cli/format.h"

namespace telesym::cli {
namespace {

using Phase = client::UploadProgress::Phase;

constexpr int kWidth = 24;
// Indexing reports no progress, so for a file this large each phase is shown as it starts.
constexpr uint64_t kLargeFile = 8 << 20;

const char* Verb(Phase phase) {
  if (phase == Phase::kHashing) return "hashing";
  return phase == Phase::kSending ? "sending" : "indexing";
}

}  // namespace

ProgressBar::~ProgressBar() { ClearProgress(); }

void ProgressBar::Update(const client::UploadProgress& progress) {
  const bool new_phase = std::exchange(phase_, progress.phase) != progress.phase;
  if (absl::Now() < next_draw_ && !(new_phase && progress.total >= kLargeFile)) return;
  next_draw_ = absl::Now() + absl::Milliseconds(100);
  const uint64_t percent = progress.total == 0 ? 100 : 100 * progress.done / progress.total;
  ShowProgress(absl::StrFormat("%-8s [%-*s] %3d%% of %s  %s", Verb(progress.phase), kWidth,
                               std::string(percent * kWidth / 100, '#'), percent,
                               ByteSize(progress.total), name_));
}

}  // namespace telesym::cli
