#include "server/crash/reply.h"

#include "absl/strings/str_cat.h"
#include "core/base/text.h"
#include "core/crash/grouping/names.h"
#include "core/crash/report.h"
#include "server/rpc/method.h"

namespace telesym::crash {
namespace {

constexpr int kMaxNotes = 100;
constexpr size_t kMaxNoteSize = 2000;

absl::string_view InWords(v1::PcReading reading) {
  switch (reading) {
    case v1::PC_READING_VIRTUAL_ADDRESS:
      return "a virtual address";
    case v1::PC_READING_ELF_OFFSET:
      return "an offset in the ELF file";
    case v1::PC_READING_MAPPED_FILE_OFFSET:
      return "an offset in the mapped file";
    default:
      return "an offset of bytecode";
  }
}

bool LacksLines(const v1::CrashFrame& frame) {
  return frame.kind() == v1::CODE_KIND_NATIVE && !frame.frames().empty() &&
         frame.frames(0).file().empty();
}

}  // namespace

Reply::Reply(const Builds& builds, v1::SymbolizedReport& out) : out_(out) {
  for (const Builds::Opened* named : builds.named()) {
    if (!named->build) Note(named->failure.message);
    if (MayPass(named->failure.status)) out_.set_ask_again(true);
  }
}

absl::Status Reply::CountFrame(const Frame& parsed, const v1::CrashFrame& frame) {
  out_.set_frame_count(out_.frame_count() + 1);
  if (MayPass(frame.status())) out_.set_ask_again(true);
  const v1::ReportedFrame& reported = frame.reported();
  const absl::string_view name =
      FileName(reported.member().empty() ? reported.path() : reported.member());
  const std::string subject = name.empty() ? "" : absl::StrCat(name, ": ");
  // The device has named these, and nobody is expected to upload the system or its classes.
  const bool expected =
      frame.status() == v1::FRAME_STATUS_NO_FILE ||
      (frame.kind() == v1::CODE_KIND_JAVA && frame.status() == v1::FRAME_STATUS_NO_SYMBOL) ||
      (IsSystemPath(reported.path()) && !reported.symbol().empty() &&
       (frame.status() == v1::FRAME_STATUS_NOT_FOUND || frame.status() == v1::FRAME_STATUS_NO_ID));
  if (frame.status() != v1::FRAME_STATUS_OK) {
    if (!expected) Note(subject + frame.message());
  } else if (const auto* native = std::get_if<NativeFrame>(&parsed.code)) {
    if (native->pc_kind == PcKind::kTombstone && reported.has_number() &&
        frame.reading() != v1::PC_READING_UNSPECIFIED) {
      Note(absl::StrCat(subject, "pc was read as ", InWords(frame.reading()),
                        frame.reading_assumed()
                            ? "; another reading fits too, and the report does not settle it"
                            : ""));
    }
    if (LacksLines(frame) && !IsSystemPath(reported.path())) {
      Note(subject + "a frame has no source line; if the build is stripped, upload its debug file");
    }
  }
  return Charge(frame.ByteSizeLong());
}

absl::Status Reply::Charge(size_t size) {
  size_ += size;
  // The rest is for what the report says of its crashes and threads.
  if (size_ <= kMaxMessageSize - kMaxReportSize) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      "the symbolized report passes the limit of 48 MiB; send fewer crashes at a time");
}

void Reply::Note(absl::string_view sentence) {
  if (out_.notes_size() > kMaxNotes || !noted_.emplace(sentence).second) return;
  out_.add_notes(out_.notes_size() == kMaxNotes ? "further notes are left out"
                                                : ValidUtf8(sentence.substr(0, kMaxNoteSize)));
}

}  // namespace telesym::crash
