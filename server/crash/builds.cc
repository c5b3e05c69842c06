#include "server/crash/builds.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "server/rpc/target.h"

namespace telesym::crash {
namespace {

constexpr int kMaxNamed = 64;
constexpr size_t kMaxBuilds = 10'000;

}  // namespace

Failure Failure::Of(const v1::ModuleResult& result) {
  static_assert(int{v1::FRAME_STATUS_NOT_FOUND} == int{v1::MODULE_STATUS_NOT_FOUND} &&
                int{v1::FRAME_STATUS_UNAVAILABLE} == int{v1::ModuleStatus_MAX});
  return {static_cast<v1::FrameStatus>(result.status()), result.message()};
}

void Failure::WriteTo(v1::CrashFrame& frame) const {
  frame.set_status(status);
  frame.set_message(ValidUtf8(message));
}

Builds::Builds(Library& library, const Call& call, const v1::CrashOptions& options)
    : library_(library),
      call_(call),
      options_(options),
      end_(call.EndOfWait(Call::kMaxWait)),
      end_for_cached_(call.EndOfWait(Call::kMaxWaitForCheck)),
      too_many_{nullptr,
                {v1::FRAME_STATUS_UNSUPPORTED_INPUT,
                 absl::StrCat("the report names more builds than the limit of ", kMaxBuilds)}} {
  call_.deadline = end_;
}

absl::StatusOr<Builds> Builds::Open(Library& library, const Call& call,
                                    const v1::CrashOptions& options) {
  if (options.with_ids_size() > kMaxNamed) {
    return absl::InvalidArgumentError(
        absl::StrCat("with_ids has more IDs than the limit of ", kMaxNamed));
  }
  Builds builds(library, call, options);
  for (const std::string& id : options.with_ids()) {
    RETURN_IF_ERROR(About("with_ids", ModuleId::Parse(id).status()));
    builds.Prefetch(id);
  }
  for (const std::string& id : options.with_ids()) {
    const Opened& opened = builds.Get(id);
    const auto same = [&](const Opened* other) {
      return other->build && opened.build && other->build->id == opened.build->id;
    };
    if (std::ranges::none_of(builds.named_, same)) builds.named_.push_back(&opened);
  }
  return builds;
}

void Builds::Prefetch(const std::string& id) {
  if (entries_.contains(id) || entries_.size() >= kMaxBuilds) return;
  Entry& entry = entries_[id];
  if (const absl::StatusOr<ModuleId> parsed = ModuleId::Parse(id); parsed.ok()) {
    entry.ticket = library_.Open(*parsed);
  } else {
    entry.opened.failure = Failure::Of(Unsupported(parsed.status()));
  }
}

const Builds::Opened& Builds::Get(const std::string& id) {
  Prefetch(id);
  const auto found = entries_.find(id);
  if (found == entries_.end()) return too_many_;
  Entry& entry = found->second;
  if (const std::optional<BuildCache::Ticket> ticket = std::exchange(entry.ticket, std::nullopt)) {
    const std::optional<BuildOrError> build =
        call_.Await(*ticket, ticket->build ? end_for_cached_ : end_);
    if (build && build->ok()) {
      entry.opened.build = **build;
    } else {
      entry.opened.failure = Failure::Of(ResultOf(build));
    }
  }
  return entry.opened;
}

const Builds::Opened& Builds::Want(const std::string& id, absl::string_view name,
                                   size_t addresses) {
  const Opened& opened = Get(id);
  if (opened.failure.status == v1::FRAME_STATUS_NOT_FOUND) {
    library_.wanted().Count(*ModuleId::Parse(id), name, addresses, absl::Now());
  }
  return opened;
}

}  // namespace telesym::crash
