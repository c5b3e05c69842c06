#include "client/cpp/lookup.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/time/clock.h"
#include "client/cpp/connection.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "google/protobuf/util/time_util.h"

namespace telesym::client {
namespace {

// The API's limits on a request. The addresses take at most 8 MB of its 64 MiB.
constexpr size_t kMaxModules = 10'000;
constexpr size_t kMaxAddresses = 1'000'000;
constexpr size_t kMaxHeaderBytes = 48 << 20;
constexpr absl::Duration kMaxServerWait = absl::Seconds(60);

// How much of the timeout may go on waiting for modules. The rest is kept for answering.
constexpr double kWaitingShare = 0.8;

struct ModuleState {
  explicit ModuleState(const v1::Module& module)
      : addresses(module.addresses().data(), module.addresses_size()), header(module) {
    google::protobuf::RepeatedField<uint64_t>().Swap(header.mutable_addresses());
    // One string that is not UTF-8 would fail the whole request.
    header.set_id(ValidUtf8(header.id()));
    header.set_name(ValidUtf8(header.name()));
    if (header.has_library()) header.mutable_library()->set_id(ValidUtf8(header.library().id()));
  }

  bool WorthAskingAgain() const {
    if (!failure) return false;
    const v1::ModuleStatus status = failure->result.status();
    return status == v1::MODULE_STATUS_PENDING || status == v1::MODULE_STATUS_UNAVAILABLE;
  }

  std::span<const uint64_t> addresses;
  // The module without its addresses.
  v1::Module header;
  // `parts` answer the first `answered` addresses.
  size_t answered = 0;
  std::vector<Part> parts;
  std::optional<Part> failure;
};

class Lookup {
 public:
  Lookup(const SymbolizeOptions& options, absl::Duration timeout, Exchange exchange)
      : linkage_names_only_(options.linkage_names_only),
        exchange_(exchange),
        deadline_(absl::Now() + timeout),
        wait_until_(absl::Now() + std::min(options.max_wait, timeout * kWaitingShare)),
        max_addresses_(std::clamp<size_t>(options.batch_size, 1, kMaxAddresses)) {}

  absl::Status Run(std::vector<ModuleState>& modules) {
    std::vector<ModuleState*> open(modules.size());
    std::ranges::transform(modules, open.begin(), [](ModuleState& module) { return &module; });
    Backoff backoff;
    do {
      RETURN_IF_ERROR(AskAll(open));
      std::erase_if(open, [](const ModuleState* module) { return !module->WorthAskingAgain(); });
    } while (!open.empty() && backoff.Pause(wait_until_));
    return absl::OkStatus();
  }

 private:
  using Queue = std::span<ModuleState* const>;

  // Goes on until each module is answered in full or has failed.
  absl::Status AskAll(Queue queue) {
    while (!queue.empty()) {
      const Batch batch = NextBatch(queue);
      absl::StatusOr<Reply> reply = exchange_(batch);
      if (absl::IsResourceExhausted(reply.status()) && Halve(batch.request)) continue;
      RETURN_IF_ERROR(reply.status());
      RETURN_IF_ERROR(Record(batch.request, *reply, queue));
      // Only the last module of a batch can have been cut short.
      const size_t count = batch.request.modules_size();
      const ModuleState& last = *queue[count - 1];
      const bool done = last.failure || last.answered == last.addresses.size();
      queue = queue.subspan(done ? count : count - 1);
    }
    return absl::OkStatus();
  }

  Batch NextBatch(Queue queue) const {
    Batch batch;
    batch.deadline = deadline_;
    size_t room = max_addresses_;
    size_t header_bytes = 0;
    size_t completed = 0;
    for (const ModuleState* module : queue.first(std::min(queue.size(), max_modules_))) {
      header_bytes += module->header.ByteSizeLong();
      if (completed > 0 && (room == 0 || header_bytes > kMaxHeaderBytes)) break;
      const std::span<const uint64_t> rest = module->addresses.subspan(module->answered);
      const size_t count = std::min(room, rest.size());
      v1::Module& entry = *batch.request.add_modules() = module->header;
      entry.mutable_addresses()->Add(rest.data(), rest.data() + count);
      if (count < rest.size()) break;
      room -= count;
      ++completed;
    }
    batch.whole = completed == queue.size();

    v1::SymbolizeOptions& options = *batch.request.mutable_options();
    options.set_linkage_names_only(linkage_names_only_);
    const absl::Duration wait =
        std::clamp(wait_until_ - absl::Now(), absl::ZeroDuration(), kMaxServerWait);
    *options.mutable_max_wait() =
        google::protobuf::util::TimeUtil::NanosecondsToDuration(absl::ToInt64Nanoseconds(wait));
    return batch;
  }

  // Lowers the limits to half of `request`, unless it cannot be split.
  bool Halve(const v1::SymbolizeColumnsRequest& request) {
    size_t addresses = 0;
    for (const v1::Module& module : request.modules()) addresses += module.addresses_size();
    if (addresses > 1) max_addresses_ = addresses / 2;
    if (request.modules_size() > 1) max_modules_ = request.modules_size() / 2;
    return addresses > 1 || request.modules_size() > 1;
  }

  static absl::Status Record(const v1::SymbolizeColumnsRequest& request, Reply& reply,
                             Queue queue) {
    if (reply.modules.size() != request.modules_size()) {
      return MalformedReply("it does not have one result for each module");
    }
    for (int i = 0; i < request.modules_size(); ++i) {
      ModuleState& module = *queue[i];
      const size_t count = request.modules(i).addresses_size();
      ASSIGN_OR_RETURN(Part part, Part::Of(std::move(reply.modules[i]), count, reply.tables));
      part.first = module.answered;
      if (part.result.status() == v1::MODULE_STATUS_OK) {
        module.failure.reset();
        module.parts.push_back(std::move(part));
        module.answered += count;
      } else {
        module.failure = std::move(part);
      }
    }
    return absl::OkStatus();
  }

  const bool linkage_names_only_;
  const Exchange exchange_;
  const absl::Time deadline_;
  const absl::Time wait_until_;
  size_t max_addresses_;
  size_t max_modules_ = kMaxModules;
};

// Completes the first part's list of members. Its own keep their numbers.
void GatherMembers(std::vector<Part>& parts) {
  v1::ModuleResult& first = parts.front().result;
  absl::flat_hash_set<uint64_t> offsets;
  for (const v1::MemberResult& member : first.members()) offsets.insert(member.file_offset());
  for (const Part& part : std::span(parts).subspan(1)) {
    for (const v1::MemberResult& member : part.result.members()) {
      if (offsets.insert(member.file_offset()).second) *first.add_members() = member;
    }
  }
}

}  // namespace

absl::StatusOr<std::vector<ModuleAnswers>> LookUp(std::span<const v1::Module> modules,
                                                  const SymbolizeOptions& options,
                                                  absl::Duration timeout, Exchange exchange) {
  std::vector<ModuleState> states(modules.begin(), modules.end());
  RETURN_IF_ERROR(Lookup(options, options.timeout.value_or(timeout), exchange).Run(states));
  std::vector<ModuleAnswers> answers;
  answers.reserve(states.size());
  for (ModuleState& state : states) {
    if (state.failure) state.parts.assign(1, *state.failure);
    GatherMembers(state.parts);
    answers.emplace_back(std::move(state.parts));
  }
  return answers;
}

}  // namespace telesym::client
