#include "server/crash/log_symbolizer.h"

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "core/crash/parse.h"
#include "core/r8/text_retracer.h"
#include "server/crash/crash_text.h"

namespace telesym::crash {
namespace {

std::string Joined(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) absl::StrAppend(&text, line, "\n");
  return text;
}

}  // namespace

// The lines of one request, and what replaces each.
class LogSymbolizer::Part {
 public:
  Part(Builds& builds, Reply& reply) : builds_(builds), reply_(reply), mappings_(builds, reply) {}

  void AddLine(absl::string_view text, const Line& line) {
    if (lines_.empty()) first_ = line.position.line;
    lines_.push_back({std::string(text), line.kind, std::nullopt});
    if (line.kind == Line::Kind::kUnreadable) reply_.Note(WarningFor(line));
  }

  absl::Status Update(const Crash& crash, bool whole, CrashSymbolizer& symbolizer) {
    RETURN_IF_ERROR(symbolizer.Update(
        crash, whole, builds_, mappings_,
        [&](const Frame& frame, const v1::CrashFrame& answer, const r8::RetracedFrame* retraced) {
          RETURN_IF_ERROR(reply_.CountFrame(frame, answer));
          return FillIn(*frame.position, answer, retraced);
        }));
    for (const size_t t : symbolizer.updated()) {
      const std::optional<Exception>& exception = crash.threads[t].exception;
      Entry* line = exception ? At(exception->position.line) : nullptr;
      if (line == nullptr) continue;
      const Span name = exception->position.body;
      line->replacement =
          absl::StrCat(line->text.substr(0, name.begin), Printable(symbolizer.ExceptionClass(t)),
                       line->text.substr(name.end), "\n");
      RETURN_IF_ERROR(reply_.Charge(line->replacement->size()));
    }
    return absl::OkStatus();
  }

  // `open` says that more lines will come.
  absl::Status WriteText(bool open) {
    std::optional<r8::TextRetracer> retracer;
    if (mappings_.defaults().size() == 1) retracer.emplace(mappings_.defaults()[0].mapping);
    std::string& out = *reply_.out().mutable_text();
    for (Entry& line : lines_) {
      if (!line.replacement) {
        line.replacement = retracer && MayBeJava(line, open && &line == &lines_.back())
                               ? Joined(retracer->Next(line.text))
                               : line.text + "\n";
        RETURN_IF_ERROR(reply_.Charge(line.replacement->size()));
      }
      out += *line.replacement;
    }
    return absl::OkStatus();
  }

 private:
  struct Entry {
    std::string text;
    Line::Kind kind;
    std::optional<std::string> replacement;  // With its newlines.
  };

  // R8 also retraces lines that are in no stack. But it takes any word before a colon for a class,
  // and obfuscated classes have names such as `uid`, so a log's other lines are kept from it.
  static bool MayBeJava(const Entry& line, bool frames_may_follow) {
    if (line.kind != Line::Kind::kOther && line.kind != Line::Kind::kException) return false;
    if (r8::ParseFrameLine(line.text)) return true;
    const std::optional<absl::string_view> logged = r8::AfterLogPrefix(line.text);
    const bool qualified = absl::StrContains(r8::FindThrownClass(logged.value_or(line.text)), '.');
    const bool exception = line.kind == Line::Kind::kException;
    if (!logged) return qualified || exception;
    const auto says = [&](absl::string_view word) { return absl::StrContains(*logged, word); };
    return qualified && exception &&
           (frames_may_follow || says("Exception") || says("Error") || says("[CIRCULAR"));
  }

  // Null for a line of an earlier part.
  Entry* At(uint64_t number) {
    return number >= first_ && number - first_ < lines_.size() ? &lines_[number - first_] : nullptr;
  }

  absl::Status FillIn(const TextPosition& position, const v1::CrashFrame& answer,
                      const r8::RetracedFrame* retraced) {
    Entry& line = *At(position.line);
    const std::optional<r8::FrameLine> java =
        retraced != nullptr ? r8::ParseFrameLine(line.text) : std::nullopt;
    if (answer.runtime() && builds_.options().hide_runtime()) {
      line.replacement = "";
    } else if (java) {
      line.replacement = Joined(r8::PrintFrame(*java, retraced->alternatives));
    } else {
      const bool native = answer.kind() != v1::CODE_KIND_JAVA || answer.has_obfuscated();
      line.replacement = absl::StrCat(
          line.text, "\n", native ? SourceLines(position.prefix.In(line.text), answer) : "");
    }
    return reply_.Charge(line.replacement->size());
  }

  Builds& builds_;
  Reply& reply_;
  Mappings mappings_;
  uint64_t first_ = 0;
  std::vector<Entry> lines_;
};

absl::Status LogSymbolizer::Add(Bytes text, End end, Builds& builds, Reply& reply) {
  Part part(builds, reply);
  const uint64_t lines_before = parser_.line_count();
  RETURN_IF_ERROR(FeedLines(
      text, parser_, [&](absl::string_view own, const Line& line) { part.AddLine(own, line); }));
  if (end == End::kQuiet)
    parser_.EndCrashesQuietSince(std::exchange(quiet_since_, parser_.line_count()));

  for (const Crash& crash : end == End::kAll ? parser_.Finish() : parser_.TakeFinished()) {
    RETURN_IF_ERROR(part.Update(crash, /*whole=*/true, crashes_[crash.first_line]));
    *reply.out().add_crashes() = std::move(crashes_.extract(crash.first_line).mapped())
                                     .Finish(crash, builds.options().hide_runtime());
  }
  for (const Crash* crash : parser_.CrashesWithLinesAfter(lines_before)) {
    if (crash->threads.empty()) continue;
    RETURN_IF_ERROR(part.Update(*crash, /*whole=*/false, crashes_[crash->first_line]));
  }
  return part.WriteText(end != End::kAll);
}

}  // namespace telesym::crash
