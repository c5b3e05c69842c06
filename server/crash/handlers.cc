// The handlers of CrashService.

#include "absl/strings/match.h"
#include "core/base/status_macros.h"
#include "core/crash/parse.h"
#include "core/crash/proto_tombstone.h"
#include "server/crash/crash_text.h"
#include "server/crash/log_symbolizer.h"
#include "server/rpc/method.h"

namespace telesym::crash {
namespace {

absl::Status AnswerProtobuf(Bytes file, Builds& builds, Reply& reply) {
  ASSIGN_OR_RETURN(const Report report, ParseProtoTombstone(file));
  for (const std::string& warning : report.warnings) reply.Note(warning);
  Mappings mappings(builds, reply);
  for (const Crash& crash : report.crashes) {
    CrashSymbolizer symbolizer;
    RETURN_IF_ERROR(symbolizer.Update(
        crash, /*whole=*/true, builds, mappings,
        [&](const Frame& frame, const v1::CrashFrame& answer, const r8::RetracedFrame*) {
          return reply.CountFrame(frame, answer);
        }));
    v1::Crash& out = *reply.out().add_crashes();
    out = std::move(symbolizer).Finish(crash, builds.options().hide_runtime());
    const std::string text = TombstoneText(out);
    RETURN_IF_ERROR(reply.Charge(text.size()));
    *reply.out().mutable_text() += text;
  }
  return absl::OkStatus();
}

absl::Status SymbolizeCrash(Library& library, const v1::SymbolizeCrashRequest& request,
                            const Call& call, v1::SymbolizeCrashResponse& response) {
  const Bytes file = AsBytes(request.report());
  RETURN_IF_ERROR(CheckReport(file));
  ASSIGN_OR_RETURN(Builds builds, Builds::Open(library, call, request.options()));
  Reply reply(builds, *response.mutable_report());
  if (IsProtoTombstone(file)) return AnswerProtobuf(file, builds, reply);
  RETURN_IF_ERROR(LogSymbolizer().Add(file, LogSymbolizer::End::kAll, builds, reply));
  const bool binary = reply.out().crashes().empty() && absl::StrContains(reply.out().text(), '\0');
  return binary ? NotAReport() : absl::OkStatus();
}

absl::Status SymbolizeLog(Library& library, const Call& call, Messages& messages) {
  using enum LogSymbolizer::End;
  std::optional<LogSymbolizer> log;
  for (v1::SymbolizeLogRequest request; messages.Read(request);) {
    if (!log) log.emplace(std::min(request.lines_before(), uint64_t{1} << 62));
    const Bytes text = AsBytes(request.text());
    RETURN_IF_ERROR(CheckReport(text));
    ASSIGN_OR_RETURN(Builds builds, Builds::Open(library, call, request.options()));
    v1::SymbolizeLogResponse response;
    Reply reply(builds, *response.mutable_report());
    const auto end = request.last() ? kAll : request.end_quiet_crashes() ? kQuiet : kNone;
    RETURN_IF_ERROR(log->Add(text, end, builds, reply));
    // The crashes that end here may have gathered their frames over many requests.
    if (response.ByteSizeLong() > kMaxMessageSize) return reply.Charge(kMaxMessageSize);
    RETURN_IF_ERROR(WriteResponse(messages, response));
  }
  return absl::OkStatus();
}

const MethodRegistration kMethods = {
    Unary(SymbolizeCrash),
    {v1::SymbolizeLogRequest::descriptor, SymbolizeLog},
};

}  // namespace
}  // namespace telesym::crash
