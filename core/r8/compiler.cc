#include "core/r8/compiler.h"

#include <unicode/ucnv.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/line_decoder.h"
#include "core/base/sha256.h"
#include "core/base/text.h"
#include "core/r8/builder.h"
#include "core/r8/metadata.h"
#include "core/r8/syntax.h"

namespace telesym::r8 {
namespace {

constexpr size_t kHeadSize = 4096;
constexpr int kMaxTitleLines = 3;
constexpr double kNewestVersion = 2.2;

// Text with no byte-order mark is UTF-8 already, and is split where it lies: decoding it would take
// longer than all the rest.
void ForEachLine(Bytes file, absl::FunctionRef<bool(const TextLine&)> visit) {
  absl::string_view text = AsText(file);
  UErrorCode error = U_ZERO_ERROR;
  if (ucnv_detectUnicodeSignature(text.data(), std::min(text.size(), kHeadSize), nullptr, &error)) {
    return DecodeLines(file, visit);
  }
  for (uint64_t number = 0; !text.empty();) {
    absl::string_view piece = text.substr(0, text.find('\n'));
    const bool whole = piece.size() < text.size();
    text.remove_prefix(piece.size() + whole);
    do {
      const absl::string_view line = piece.substr(0, piece.find('\r'));
      if (!visit({line, ++number, whole || line.size() < piece.size()})) return;
      piece.remove_prefix(std::min(line.size() + 1, piece.size()));
    } while (!piece.empty());
  }
}

// What follows the "#" of a comment.
std::optional<absl::string_view> CommentOf(absl::string_view line) {
  if (!absl::ConsumePrefix(&line, "#")) return std::nullopt;
  return absl::StripLeadingAsciiWhitespace(line);
}

// An archive that holds a mapping uncompressed also has a few "lines" before it.
bool MayBeTitle(absl::string_view line) {
  return line != "!<arch>" &&
         std::ranges::none_of(line, [](char c) { return absl::ascii_iscntrl(c) && c != '\t'; });
}

// Calls `visit` with each comment before the first class, and returns whether a class follows them.
bool ReadHeader(Bytes head, absl::FunctionRef<void(absl::string_view, bool whole)> visit) {
  bool has_class = false;
  int title_lines = 0;
  ForEachLine(head, [&](const TextLine& line) {
    const absl::string_view text = absl::StripAsciiWhitespace(line.text);
    if (const std::optional<absl::string_view> comment = CommentOf(text)) {
      visit(*comment, line.whole);
      return true;
    }
    has_class = ParseClassLine(text).has_value();
    return !has_class && (text.empty() || (MayBeTitle(text) && ++title_lines <= kMaxTitleLines));
  });
  return has_class;
}

// The SHA-256 of lines as R8 writes them.
class LineHash {
 public:
  void Add(absl::string_view line) {
    line = absl::StripTrailingAsciiWhitespace(line);
    if (line.empty()) return;
    pending_.append(line.data(), line.size()).push_back('\n');
    if (pending_.size() < kBatchSize) return;
    hash_.Add(AsBytes(pending_));
    pending_.clear();
  }

  std::string Finish() { return hash_.Add(AsBytes(pending_)).Finish(); }

 private:
  static constexpr size_t kBatchSize = 32 << 10;

  Sha256 hash_;
  std::string pending_;
};

class Compiler {
 public:
  Compiler() : builder_([this](uint64_t line, absl::string_view text) { Warn(line, text); }) {}

  void AddLine(const TextLine& line) {
    const absl::string_view text = absl::StripAsciiWhitespace(line.text);
    if (text.empty()) return;
    last_line_whole_ = line.whole;
    const std::optional<absl::string_view> comment = CommentOf(text);
    // Another mapping's header: that of the desugared library may follow the app's.
    if (comment && absl::StartsWith(*comment, "compiler:")) CheckHash();
    if (promise_) promise_->actual.Add(line.text);
    if (comment) {
      AddComment(*comment, line.number);
    } else if (const std::optional<ClassLine> names = ParseClassLine(text)) {
      builder_.StartClass(*names, line.number);
      skipping_members_ = false;
    } else {
      AddMember(text, /*indented=*/text.data() != line.text.data(), line.number);
    }
  }

  absl::StatusOr<CompiledMapping> Finish() {
    if (builder_.empty() && skipping_members_) {
      return absl::InvalidArgumentError(
          absl::StrCat("not an R8 or ProGuard mapping, since it names no class; ", warnings_[0]));
    }
    if (!CheckHash() && !last_line_whole_) {
      return absl::InvalidArgumentError(
          "the mapping is truncated: it stops in mid-line, and does not match its pg_map_hash");
    }
    std::string bytes = builder_.Finish();
    if (warning_count_ > kMaxWarnings) {
      warnings_.push_back(absl::StrCat(warning_count_ - kMaxWarnings, " more lines have problems"));
    }
    return CompiledMapping{std::move(bytes), std::move(warnings_)};
  }

 private:
  // A "# pg_map_hash:" comment, which covers the lines after it.
  struct Promise {
    std::string digest;
    uint64_t line_number;
    LineHash actual;
  };

  void AddComment(absl::string_view text, uint64_t line_number) {
    if (absl::StartsWith(text, "{")) return AddMetadata(text, line_number);
    if (!absl::ConsumePrefix(&text, "pg_map_hash: SHA-256 ")) return;
    if (const auto id = ModuleId::Parse(absl::StrCat("sha256:", text)); id.ok()) {
      promise_ = Promise{id->value(), line_number, {}};
    }
  }

  bool CheckHash() {
    std::optional<Promise> promise = std::exchange(promise_, std::nullopt);
    if (!promise || promise->actual.Finish() == promise->digest) return true;
    // Half of an inline chain would give wrong frames. This warning is never the one left out.
    builder_.DropMembers();
    warnings_.insert(warnings_.begin(),
                     absl::StrCat("line ", promise->line_number,
                                  ": pg_map_hash does not match, so the mapping was edited or cut "
                                  "short; its last class keeps only its name"));
    if (warnings_.size() > kMaxWarnings) warnings_.pop_back();
    ++warning_count_;
    return false;
  }

  void Warn(uint64_t line_number, absl::string_view problem) {
    if (++warning_count_ > kMaxWarnings) return;
    warnings_.push_back(absl::StrCat("line ", line_number, ": ", problem));
  }

  void AddMember(absl::string_view text, bool indented, uint64_t line_number) {
    const MemberLine member = ParseMemberLine(text);
    // It may be a damaged class line, and that class's members must not go to the one before.
    const bool like_class = absl::EndsWith(text, ":") || (!indented && member.problem != nullptr);
    if (like_class && !member.lines.present()) {
      Warn(line_number, "expected \"original -> obfuscated:\"; skipped to the next class");
      builder_.EndClass();
      skipping_members_ = true;
    } else if (builder_.in_class()) {
      if (member.problem != nullptr) Warn(line_number, member.problem);
      builder_.AddMember(member, line_number);
    } else if (!std::exchange(skipping_members_, true)) {
      Warn(line_number, "no class line comes before it; skipped to the first class");
    }
  }

  void AddMetadata(absl::string_view object, uint64_t line_number) {
    const absl::StatusOr<Metadata> metadata = ParseMetadata(object, major_version_);
    if (!metadata.ok()) return Warn(line_number, metadata.status().message());
    if (metadata->kind != Metadata::kVersion) return builder_.AddMetadata(*metadata);
    // R8 reads "experimental" as no version, and any other that it does not know as the newest.
    double version = 0;
    if (metadata->text != "experimental" && metadata->text != "none" &&
        !(absl::SimpleAtod(metadata->text, &version) && version >= 0 &&
          version <= kNewestVersion)) {
      Warn(line_number, absl::StrCat("format version ", Printable(metadata->text.substr(0, 20)),
                                     " is unknown, and is read as ", kNewestVersion));
      version = kNewestVersion;
    }
    major_version_ = static_cast<int>(version);
  }

  Builder builder_;
  int major_version_ = 0;
  bool skipping_members_ = false;
  bool last_line_whole_ = true;
  std::optional<Promise> promise_;
  std::vector<std::string> warnings_;
  uint64_t warning_count_ = 0;
};

}  // namespace

bool LooksLikeMapping(Bytes head) {
  bool has_r8_header = false;
  const bool has_class =
      ReadHeader(head.first(std::min(head.size(), kHeadSize)), [&](absl::string_view text, bool) {
        has_r8_header |= text == "compiler: R8" || absl::StartsWith(text, "pg_map_id:");
      });
  return has_class || has_r8_header;
}

std::optional<ModuleId> ReadMapId(Bytes file) {
  constexpr size_t kMaxHeaderSize = 64 << 10;
  std::optional<ModuleId> id;
  ReadHeader(file.first(std::min(file.size(), kMaxHeaderSize)),
             [&](absl::string_view text, bool whole) {
               if (id || !whole || !absl::ConsumePrefix(&text, "pg_map_id:")) return;
               const absl::StatusOr<ModuleId> parsed =
                   ModuleId::Parse(absl::StrCat("r8:", absl::StripAsciiWhitespace(text)));
               if (parsed.ok()) id = *parsed;
             });
  return id;
}

ModuleId ContentId(Bytes file) {
  LineHash hash;
  bool in_title = true;
  ForEachLine(file, [&](const TextLine& line) {
    if (in_title) {
      const absl::string_view text = absl::StripAsciiWhitespace(line.text);
      in_title = !CommentOf(text) && !ParseClassLine(text);
    }
    if (!in_title) hash.Add(line.text);
    return true;
  });
  return ModuleId::FromValue(ModuleId::Kind::kSha256, hash.Finish()).value();
}

absl::Status CheckMapping(Bytes file) {
  // In UTF-16 a zero follows the newline.
  const size_t last = AsText(file).find_last_not_of('\0');
  const bool usual = file.size() <= kMaxMappingSize && last != absl::string_view::npos &&
                     file[last] == '\n' && ReadHeader(file, [](absl::string_view, bool) {});
  return usual ? absl::OkStatus() : CompileMapping(file).status();
}

absl::StatusOr<CompiledMapping> CompileMapping(Bytes file) {
  if (file.size() > kMaxMappingSize) {
    return absl::InvalidArgumentError("the mapping is larger than the limit of 1 GiB");
  }
  Compiler compiler;
  ForEachLine(file, [&](const TextLine& line) {
    compiler.AddLine(line);
    return true;
  });
  return compiler.Finish();
}

}  // namespace telesym::r8
