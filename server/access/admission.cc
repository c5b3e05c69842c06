#include "server/access/admission.h"

#include <algorithm>

#include "absl/strings/cord.h"
#include "core/base/status_macros.h"
#include "server/metrics/metrics.h"

namespace telesym {
namespace {

using std::chrono::nanoseconds;

constexpr char kTenantsExcess[] = "telesym/tenants-excess";
constexpr char kRateFlag[] = "max-rate";
// The limits on calls bound these well enough, and so large messages cannot crowd them out.
constexpr uint64_t kSmallMessage = 64 << 10;
// A larger one, such as an export over HTTP, might otherwise never fit.
constexpr uint64_t kLargestCharge = 64 << 20;

struct Bound {
  uint64_t Limits::* limit;
  const char* flag;
  const char* unit;
};

// In the order of Resource.
constexpr std::array<Bound, kResourceCount> kBounds = {{
    {&Limits::calls, "max-calls", "calls under way"},
    {&Limits::uploads, "max-uploads", "uploads under way"},
    {&Limits::streams, "max-streams", "open streams"},
    {&Limits::queued_loads, "max-queued-loads", "builds waiting to be loaded"},
    {&Limits::message_memory, "max-message-memory", "bytes of messages in memory"},
}};

thread_local Account* current_account = nullptr;

absl::Status Busy(absl::string_view cause, const char* flag, bool tenants_excess) {
  metrics::CountRefusal(flag);
  // The Go and Python clients know a refusal by these first words.
  absl::Status status = absl::UnavailableError(
      absl::StrCat("the server is busy: ", cause, " (telesymd's --", flag, "); ask again"));
  if (tenants_excess) status.SetPayload(kTenantsExcess, {});
  return status;
}

}  // namespace

bool IsTenantsExcess(const absl::Status& refusal) {
  return refusal.GetPayload(kTenantsExcess).has_value();
}

Account::Scope::Scope(Account* account) : outer_(std::exchange(current_account, account)) {}
Account::Scope::~Scope() { current_account = outer_; }

Account* Account::Current() { return current_account; }

nanoseconds Account::TryRequest() {
  if (rate_ == 0) return {};
  constexpr nanoseconds kBurst = std::chrono::seconds(1);
  const std::lock_guard lock(all_.mutex_);
  const auto now = std::chrono::steady_clock::now();
  const auto next = std::max(paid_until_, now) + nanoseconds(kBurst.count() / rate_);
  if (next - now > kBurst) return next - now - kBurst;
  paid_until_ = next;
  return {};
}

absl::Status Hold::Resize(uint64_t amount) {
  if (amount == amount_) return absl::OkStatus();
  Admission& all = account_->all_;
  const auto number = static_cast<size_t>(resource_);
  const Bound& bound = kBounds[number];
  const uint64_t limit = all.limits_.*bound.limit;

  std::unique_lock lock(all.mutex_);
  uint64_t& used = all.used_[number];
  uint64_t& held = account_->held_[number];
  const uint64_t left_by_others = limit - (used - held);
  const uint64_t wanted = held - amount_ + amount;
  const bool fits = wanted <= left_by_others;
  // A tenant's only hold may have all that is left, or else some of it could never be used.
  const bool fair = !all.shared_ || held == amount_ || wanted * 4 <= left_by_others * 3;
  if (amount < amount_ || (fits && fair)) {
    used = used - held + wanted;
    held = wanted;
    amount_ = amount;
    return absl::OkStatus();
  }
  lock.unlock();
  return Busy(absl::StrCat(fits ? "the tenant has its share of" : "it has reached",
                           " the limit of ", limit, " ", bound.unit),
              bound.flag, fits);
}

absl::StatusOr<std::shared_ptr<Hold>> QueueLoad() {
  if (current_account == nullptr) return std::shared_ptr<Hold>();
  auto place = std::make_shared<Hold>(*current_account, Resource::kLoads);
  RETURN_IF_ERROR(place->Resize(1));
  return place;
}

absl::Status Permit::HoldMessage(uint64_t size) {
  return memory_.Resize(size < kSmallMessage ? 0 : std::min(size, kLargestCharge));
}

WorkerTurn::WorkerTurn() {
  if (account_ == nullptr) return;
  Admission& all = account_->all_;
  const std::lock_guard lock(all.mutex_);
  if (all.head_of_line_ == nullptr) {
    all.head_of_line_ = this;
  } else {
    all.line_.Push(account_, this);
  }
}

WorkerTurn::~WorkerTurn() {
  if (account_ == nullptr) return;
  Admission& all = account_->all_;
  const std::lock_guard lock(all.mutex_);
  if (all.head_of_line_ != this) {
    all.line_.Remove(account_, this);
  } else if (all.line_.empty()) {
    all.head_of_line_ = nullptr;
  } else {
    all.head_of_line_ = all.line_.Pop().second;
    all.head_of_line_->called_.notify_one();
  }
}

bool WorkerTurn::Await(std::chrono::milliseconds time) {
  if (account_ == nullptr) return true;
  Admission& all = account_->all_;
  std::unique_lock lock(all.mutex_);
  return called_.wait_for(lock, time, [&] { return all.head_of_line_ == this; });
}

Admission::Admission(Limits limits) : limits_(std::move(limits)) {
  for (const Bound& bound : kBounds) metrics::CountRefusal(bound.flag, 0);
  metrics::CountRefusal(kRateFlag, 0);
}

void Admission::SetShared(bool shared) {
  const std::lock_guard lock(mutex_);
  shared_ = shared;
}

Account& Admission::AccountOf(const std::string& tenant) {
  const std::lock_guard lock(mutex_);
  if (const auto found = accounts_.find(tenant); found != accounts_.end()) return found->second;
  auto rate = limits_.rates.find(tenant);
  if (rate == limits_.rates.end()) rate = limits_.rates.find("");
  return accounts_.try_emplace(tenant, *this, rate == limits_.rates.end() ? 0 : rate->second)
      .first->second;
}

absl::StatusOr<Permit> Admission::Admit(const std::string& tenant, Resource slots) {
  Account& account = AccountOf(tenant);
  Hold slot(account, slots);
  RETURN_IF_ERROR(slot.Resize(1));
  if (account.TryRequest() == nanoseconds()) return Permit(std::move(slot));
  return Busy(
      absl::StrCat("the tenant has passed its limit of ", account.rate_, " requests a second"),
      kRateFlag, /*tenants_excess=*/true);
}

void Admission::Publish() {
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < kResourceCount; ++i) {
    metrics::SetLimitUse(kBounds[i].flag, used_[i], limits_.*kBounds[i].limit);
  }
}

}  // namespace telesym
