// The handler of IdentifyModule.

#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "server/identify/identifier.h"
#include "server/rpc/method.h"
#include "telesym/v1/identify.pb.h"

namespace telesym {
namespace {

constexpr int kMaxModules = 64;
constexpr size_t kMaxFrames = identify::kMaxAddresses;
constexpr size_t kMaxNameInMessage = 256;

absl::StatusOr<identify::AddressKind> FromApi(v1::AddressKind kind) {
  switch (kind) {
    case v1::ADDRESS_KIND_FILE_OFFSET:
      return identify::AddressKind::kFileOffset;
    case v1::ADDRESS_KIND_VIRTUAL_ADDRESS:
      return identify::AddressKind::kVirtualAddress;
    case v1::ADDRESS_KIND_ABSOLUTE_ADDRESS:
      return identify::AddressKind::kAbsoluteAddress;
    default:
      return absl::InvalidArgumentError("set address_kind to say what the addresses are");
  }
}

absl::StatusOr<identify::Role> FromApi(v1::FrameRole role) {
  switch (role) {
    case v1::FRAME_ROLE_UNSPECIFIED:
    case v1::FRAME_ROLE_RETURN_ADDRESS:
      return identify::Role::kReturnAddress;
    case v1::FRAME_ROLE_EXACT:
      return identify::Role::kExact;
    case v1::FRAME_ROLE_STEPPED_BACK:
      return identify::Role::kSteppedBack;
    case v1::FRAME_ROLE_PROFILE_CALLER:
      return identify::Role::kProfileCaller;
    default:
      return absl::InvalidArgumentError(absl::StrCat("a frame has the unknown role ", role));
  }
}

v1::ModuleStatus ToApi(identify::Outcome outcome) {
  switch (outcome) {
    case identify::Outcome::kOk:
      return v1::MODULE_STATUS_OK;
    case identify::Outcome::kAmbiguous:
      return v1::MODULE_STATUS_AMBIGUOUS;
    case identify::Outcome::kNotFound:
      return v1::MODULE_STATUS_NOT_FOUND;
    case identify::Outcome::kPending:
      return v1::MODULE_STATUS_PENDING;
    default:
      return v1::MODULE_STATUS_UNAVAILABLE;
  }
}

absl::StatusOr<std::optional<Architecture>> ParseArchitecture(absl::string_view name) {
  using enum Architecture;
  if (name.empty()) return std::nullopt;
  for (const Architecture known : {kX86, kX86_64, kArm, kArm64, kRiscv32, kRiscv64}) {
    if (name == ArchitectureName(known)) return known;
  }
  return absl::InvalidArgumentError(
      "the architecture must be x86, x86_64, arm, arm64, riscv32 or riscv64");
}

absl::StatusOr<std::vector<UnknownModule>> ModulesOf(const v1::IdentifyModuleRequest& request) {
  const int limit = request.address_kind() == v1::ADDRESS_KIND_ABSOLUTE_ADDRESS ? kMaxModules : 1;
  if (request.modules().empty() || request.modules_size() > limit) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "give one module or, for absolute addresses, up to the limit of %d", kMaxModules));
  }
  ASSIGN_OR_RETURN(const auto architecture, ParseArchitecture(request.architecture()));
  std::vector<UnknownModule> modules;
  for (const v1::UnknownModule& given : request.modules()) {
    if (ModuleName(given.name()).empty() && given.soname().empty() &&
        given.candidate_ids().empty()) {
      return absl::InvalidArgumentError("a module needs a file name, a soname or candidates");
    }
    if (static_cast<size_t>(given.candidate_ids_size()) > kMaxCandidates) {
      return absl::InvalidArgumentError(
          absl::StrFormat("a module has more candidates than the limit of %d", kMaxCandidates));
    }
    modules.push_back({given.name(), given.soname(), architecture});
    for (const std::string& text : given.candidate_ids()) {
      ASSIGN_OR_RETURN(ModuleId id, ModuleId::Parse(text));
      modules.back().candidates.push_back(std::move(id));
    }
  }
  return modules;
}

absl::StatusOr<identify::Evidence> EvidenceOf(const v1::IdentifyModuleRequest& request) {
  ASSIGN_OR_RETURN(const identify::AddressKind kind, FromApi(request.address_kind()));
  identify::Evidence evidence = {.stacks = {}, .links_in_doubt = request.links_in_doubt()};
  size_t frames = 0;
  for (const v1::EvidenceStack& given : request.stacks()) {
    frames += std::max(given.frames_size(), 1);
    if (frames > kMaxFrames) {
      return absl::InvalidArgumentError(
          absl::StrFormat("the evidence has more frames than the limit of %d", kMaxFrames));
    }
    identify::Stack& stack = evidence.stacks.emplace_back();
    for (const v1::EvidenceFrame& frame : given.frames()) {
      ASSIGN_OR_RETURN(const identify::Role role, FromApi(frame.role()));
      stack.push_back({frame.address(), kind, role, frame.calls_previous(), frame.symbol()});
      if (frame.has_symbol_offset()) stack.back().symbol_offset = frame.symbol_offset();
    }
  }
  for (const v1::EvidenceCode& code : request.code()) {
    if (!code.data().empty()) evidence.code.push_back({code.address(), kind, code.data()});
  }
  return evidence;
}

void Write(const identify::Count& count, v1::VoteCount& out) {
  out.set_supporting(count.supporting);
  out.set_contradicting(count.contradicting);
}

void Write(const identify::Votes& votes, v1::CandidateVotes& out) {
  out.set_id(votes.id);
  if (votes.architecture != Architecture::kOther) {
    out.set_architecture(std::string(ArchitectureName(votes.architecture)));
  }
  out.set_standing(votes.standing);
  out.set_without_code(votes.without_code);
  Write(votes.Total(), *out.mutable_total());
  Write(votes.addresses, *out.mutable_addresses());
  Write(votes.call_targets, *out.mutable_call_targets());
  Write(votes.symbols, *out.mutable_symbols());
  Write(votes.code, *out.mutable_code());
  if (votes.load_address) out.set_load_address(*votes.load_address);
}

void WriteAnswers(const identify::Verdict& verdict, v1::IdentifiedModule& out) {
  for (size_t stack = 0; stack < verdict.answers.size(); ++stack) {
    for (size_t frame = 0; frame < verdict.answers[stack].size(); ++frame) {
      const std::optional<VirtualAddress>& address = verdict.answers[stack][frame];
      if (!address) continue;
      v1::InferredAddress& answer = *out.add_addresses();
      answer.set_stack(stack);
      answer.set_frame(frame);
      answer.set_virtual_address(static_cast<uint64_t>(*address));
    }
  }
}

absl::Status IdentifyModule(Library& library, const v1::IdentifyModuleRequest& request,
                            const Call& call, v1::IdentifyModuleResponse& response) {
  ASSIGN_OR_RETURN(const identify::Evidence evidence, EvidenceOf(request));
  ASSIGN_OR_RETURN(const std::vector<UnknownModule> modules, ModulesOf(request));
  const absl::Duration max_wait = request.has_max_wait()
                                      ? absl::Seconds(request.max_wait().seconds()) +
                                            absl::Nanoseconds(request.max_wait().nanos())
                                      : Call::kMaxWait;
  ASSIGN_OR_RETURN(const std::vector<Identification> results,
                   IdentifyAmong(library, call, modules, evidence, max_wait));
  for (size_t i = 0; i < results.size(); ++i) {
    const identify::Verdict& verdict = results[i].verdict;
    const std::string name = ModuleName(modules[i].name).substr(0, kMaxNameInMessage);
    v1::IdentifiedModule& out = *response.add_modules();
    out.set_status(ToApi(verdict.outcome));
    out.set_message(ValidUtf8(absl::StrCat(name, name.empty() ? "" : ": ", verdict.message)));
    if (verdict.outcome == identify::Outcome::kOk) out.set_id(results[i].build->id);
    if (verdict.load_address) out.set_load_address(*verdict.load_address);
    for (const identify::Votes& votes : verdict.votes) Write(votes, *out.add_candidates());
    if (results[i].build) out.set_lookup_id(results[i].build->id);
    WriteAnswers(verdict, out);
  }
  return response.ByteSizeLong() > kMaxMessageSize ? ReplyTooLarge() : absl::OkStatus();
}

const MethodRegistration kMethods = {Unary(IdentifyModule)};

}  // namespace
}  // namespace telesym
