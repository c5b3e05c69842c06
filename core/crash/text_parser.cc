#include "core/crash/text_parser.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/crash/crash_builder.h"
#include "core/crash/fields.h"
#include "core/crash/frame_line.h"
#include "core/crash/heading.h"
#include "core/crash/log_line.h"

namespace telesym::crash {
namespace {

// Of the agent library's crash record.
constexpr uint64_t kRecordVersion = 1;

// What a message is by its own text. At most one member is set.
struct Content {
  std::optional<FrameLine> frame;
  std::optional<ExceptionLine> exception;
  std::optional<Heading> heading;
};

absl::StatusOr<Content> Classify(absl::string_view message) {
  Content content;
  if (message.empty()) return content;
  // The quote may close an abort message that ends with a frame.
  auto frame = FindFrame(absl::StripSuffix(message, "'"));
  if (!frame.ok()) return frame.status();
  content.frame = *std::move(frame);
  if (content.frame && content.frame->body.data() == message.data()) return content;

  const auto exception = FindException(message);
  const auto heading = FindHeading(message);
  // A message may quote anything, so what starts first decides. A mere name may be a log's tag.
  const auto before = [&](absl::string_view other) {
    return exception && exception->kind != ExceptionLine::Kind::kPossible &&
           exception->class_name.data() < other.data();
  };
  if (content.frame && !before(content.frame->body)) return content;
  content.frame.reset();
  if (heading && !before(heading->groups[0])) {
    content.heading = heading;
  } else {
    content.exception = exception;
  }
  return content;
}

// Whether a heading means anything outside a crash.
bool CanStartCrash(Heading::Kind kind) {
  using enum Heading::Kind;
  return kind != kCommandLine && kind != kCause && kind != kRegisters && kind != kDumpEnd &&
         kind != kDumpTid && kind != kRecordEnd && kind != kFrameCount && kind != kUnwindFailed;
}

absl::Status TooMuch() {
  return absl::ResourceExhaustedError(
      absl::StrCat("the report's frames and headings pass the limit of ", kMaxRecords, " lines or ",
                   kMaxReportSize >> 20, " MiB; send fewer crashes at a time"));
}

TextPosition PositionOf(uint64_t line, Span body) { return {line, {0, body.begin}, body}; }

}  // namespace

// The lines of one writer to the log.
class TextParser::Writer {
 public:
  explicit Writer(TextParser& parser) : parser_(parser) {}

  uint64_t last_line() const { return last_line_; }
  const Crash* crash() const { return builder_ ? &builder_->crash() : nullptr; }

  void Read(const LogLine& text, Content content, Line& line) {
    last_line_ = line.position.line;
    if (SkipsLaterRecord(content, line)) return;
    const bool quoted = builder_ && builder_->in_abort_message() &&
                        !(content.heading && CrashBuilder::EndsAbortMessage(*content.heading));
    if (content.frame) {
      line.position = PositionOf(last_line_, text.Locate(content.frame->body));
      ReadFrame(*std::move(content.frame), line);
    } else if (content.heading) {
      ReadHeading(*content.heading, quoted, line);
    } else if (content.exception && IsPlausible(*content.exception)) {
      line.kind = Line::Kind::kException;
      line.position = PositionOf(last_line_, text.Locate(content.exception->class_name));
      if (!quoted) ReadException(*content.exception, line.position);
    } else if (builder_ && builder_->AddOther(text.message())) {
      Charge(text.message().size());
    }
    if (quoted) builder_->ContinueAbortMessage(text.message());
    if (quoted || line.crash != nullptr) Charge(text.message().size());
  }

  // Ends the crash under way, if any.
  void Close() {
    if (!builder_) return;
    Crash crash = std::move(*builder_).Take();
    builder_.reset();
    const Size size = std::exchange(size_, {});
    if (crash.threads.empty() && !crash.signal && crash.abort_message.empty()) {
      parser_.held_.records -= size.records;
      parser_.held_.bytes -= size.bytes;
      return;
    }
    parser_.finished_size_.records += size.records;
    parser_.finished_size_.bytes += size.bytes;
    parser_.finished_.push_back(std::move(crash));
  }

 private:
  // An exception that no frame has followed yet.
  struct Candidate {
    Exception exception;
    std::string thread;
    bool likely;
  };

  void Charge(size_t bytes) {
    for (Size* size : {&size_, &parser_.held_}) {
      ++size->records;
      size->bytes += bytes;
    }
  }

  void Open(uint64_t first_line) {
    Close();
    builder_.emplace(first_line);
  }

  // Whether the line is of a crash record in another version, where it may mean something else.
  bool SkipsLaterRecord(const Content& content, Line& line) {
    using enum Heading::Kind;
    if (!content.heading) {
      return in_later_record_ && content.frame && content.frame->shape == FrameLine::Shape::kRecord;
    }
    const auto& [kind, groups] = *content.heading;
    if (kind != kRecordStart || Decimal(groups[1]) == kRecordVersion) {
      if (kind == kRecordStart || kind == kRecordEnd || kind == kBanner) in_later_record_ = false;
      return in_later_record_ && (kind == kAbi || kind == kIds || kind == kSignal);
    }
    Close();
    in_later_record_ = true;
    line.kind = Line::Kind::kUnreadable;
    line.problem =
        absl::StrCat("it starts a crash record of version ", groups[1].substr(0, 20),
                     ", and this telesym reads version ", kRecordVersion, "; upgrade telesym");
    return true;
  }

  // Tombstones and dumps are full of lines such as `uid: 0`.
  bool IsPlausible(const ExceptionLine& line) const {
    return line.kind != ExceptionLine::Kind::kPossible || absl::StrContains(line.class_name, '.') ||
           !builder_ || builder_->crash().kind == Crash::Kind::kJava;
  }

  void AddException(Exception exception, Thread::Role role, absl::string_view thread) {
    Charge(exception.class_name.size() + exception.message.size() + thread.size());
    builder_->Add(std::move(exception), role, thread);
  }

  void AdoptCandidate() {
    Candidate candidate = *std::exchange(candidate_, std::nullopt);
    if (!builder_ || !builder_->AcceptsException()) Open(candidate.exception.position.line);
    AddException(std::move(candidate.exception), Thread::Role::kThread, candidate.thread);
  }

  void ReadException(const ExceptionLine& line, const TextPosition& position) {
    using enum ExceptionLine::Kind;
    if (line.kind == kCircular) return;
    Exception exception{std::string(line.class_name), std::string(line.message), position};
    const bool likely = line.kind == kLikely;
    if (line.kind == kCause || line.kind == kSuppressed) {
      if (candidate_ && candidate_->likely) AdoptCandidate();
      candidate_.reset();
      if (!builder_ || !builder_->AcceptsCause()) Open(position.line);
      AddException(std::move(exception),
                   line.kind == kCause ? Thread::Role::kCause : Thread::Role::kSuppressed, "");
    } else if (builder_ && builder_->AwaitsException()) {
      AddException(std::move(exception), Thread::Role::kThread, line.thread);
    } else if (!likely && builder_ && builder_->AwaitsFrames()) {
      // A further line of the last exception's message.
    } else if (likely || !candidate_ || !candidate_->likely) {
      candidate_ = {std::move(exception), std::string(line.thread), likely};
    }
  }

  void ReadHeading(const Heading& heading, bool quoted, Line& line) {
    if (!builder_ && !CanStartCrash(heading.kind)) return;
    // Unity's Error goes on with a tombstone's headings; any other heading ends a message.
    const bool in_message = heading.kind == Heading::Kind::kFingerprint && candidate_ &&
                            candidate_->likely &&
                            candidate_->exception.class_name == "java.lang.Error";
    if (in_message) AdoptCandidate();
    candidate_.reset();
    line.kind = Line::Kind::kHeading;
    if (heading.kind == Heading::Kind::kDumpEnd && !quoted) {
      Close();
      return;
    }
    if (!builder_ || !builder_->Accepts(heading)) Open(last_line_);
    builder_->Add(heading);
    if (heading.kind == Heading::Kind::kRecordEnd && !quoted) {
      Close();
      return;
    }
    line.crash = &builder_->crash();
  }

  void ReadFrame(FrameLine frame, Line& line) {
    if (candidate_ && frame.shape == FrameLine::Shape::kAt) AdoptCandidate();
    candidate_.reset();
    if (!builder_ || !builder_->Accepts(frame)) Open(last_line_);
    builder_->Add(std::move(frame), line.position);
    line.kind = Line::Kind::kFrame;
    line.crash = &builder_->crash();
    line.thread = &builder_->thread();
    line.frame = &line.thread->frames.back();
  }

  TextParser& parser_;
  uint64_t last_line_ = 0;
  std::optional<CrashBuilder> builder_;
  std::optional<Candidate> candidate_;
  Size size_;
  bool in_later_record_ = false;
};

TextParser::TextParser(uint64_t lines_before) : line_number_(lines_before) {}
TextParser::~TextParser() = default;

absl::StatusOr<Line> TextParser::Feed(absl::string_view text) {
  if (held_.records > kMaxRecords || held_.bytes > kMaxReportSize) return TooMuch();
  Line line;
  line.position.line = ++line_number_;
  if (text.size() > kMaxLineSize) {
    line.kind = Line::Kind::kUnreadable;
    line.problem = absl::StrCat("it is longer than ", kMaxLineSize >> 10, " KiB");
    return line;
  }
  const LogLine log_line(text);
  absl::StatusOr<Content> content = Classify(log_line.message());
  const bool prefixed = !log_line.writer().empty();
  // A tombstone file quotes the log between its threads, and is no part of what it quotes. In
  // logcat's `long` format, though, every message is on the line after its prefix.
  const bool resumes_file = content.ok() && content->heading && !after_bare_prefix_ &&
                            (content->heading->kind == Heading::Kind::kBanner ||
                             content->heading->kind == Heading::Kind::kRecordStart ||
                             content->heading->kind == Heading::Kind::kNextThread);
  if (prefixed || resumes_file) last_writer_ = log_line.writer();
  after_bare_prefix_ = prefixed && log_line.message().empty();
  if (!content.ok()) {
    line.kind = Line::Kind::kUnreadable;
    line.problem = std::string(content.status().message());
    return line;
  }

  auto writer = writers_.find(last_writer_);
  if (writer == writers_.end()) {
    if (!content->frame && !content->heading && !content->exception) return line;
    MakeRoomForWriter();
    writer = writers_.emplace(last_writer_, std::make_unique<Writer>(*this)).first;
  }
  writer->second->Read(log_line, *std::move(content), line);
  if (held_.records > kMaxRecords || held_.bytes > kMaxReportSize) return TooMuch();
  return line;
}

void TextParser::MakeRoomForWriter() {
  if (writers_.size() < kMaxWriters) return;
  const auto oldest = std::min_element(
      writers_.begin(), writers_.end(),
      [](const auto& a, const auto& b) { return a.second->last_line() < b.second->last_line(); });
  oldest->second->Close();
  writers_.erase(oldest);
}

std::vector<const Crash*> TextParser::CrashesWithLinesAfter(uint64_t line) const {
  std::vector<const Crash*> crashes;
  for (const auto& [name, writer] : writers_) {
    if (writer->last_line() > line && writer->crash() != nullptr)
      crashes.push_back(writer->crash());
  }
  std::ranges::sort(crashes, {}, &Crash::first_line);
  return crashes;
}

void TextParser::EndCrashesQuietSince(uint64_t line) {
  for (const auto& [name, writer] : writers_) {
    if (writer->last_line() <= line) writer->Close();
  }
}

std::vector<Crash> TextParser::TakeFinished() {
  held_.records -= finished_size_.records;
  held_.bytes -= finished_size_.bytes;
  finished_size_ = {};
  std::sort(finished_.begin(), finished_.end(),
            [](const Crash& a, const Crash& b) { return a.first_line < b.first_line; });
  return std::exchange(finished_, {});
}

std::vector<Crash> TextParser::Finish() {
  for (const auto& [name, writer] : writers_) writer->Close();
  writers_.clear();
  return TakeFinished();
}

}  // namespace telesym::crash
