#include "core/r8/metadata.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/r8/format.h"

namespace telesym::r8 {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxObjectSize = 64 << 10;

// R8 reads with Gson, which allows single quotes and bare words. This puts every scalar, numbers
// too, in double quotes, and leaves the rest to the JSON library.
std::string Requote(absl::string_view text) {
  std::string strict;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"' || c == '\'') {
      strict += '"';
      for (++i; i < text.size() && text[i] != c; ++i) {
        const bool escaped = text[i] == '\\' && i + 1 < text.size();
        if (escaped) ++i;
        if (text[i] == '"' || (escaped && text[i] != '\'')) strict += '\\';
        strict += text[i];
      }
      strict += '"';
    } else if (const size_t end = text.find_first_of("{}[]:, \t", i); end == i) {
      strict += c;
    } else {
      const absl::string_view word = text.substr(i, end - i);
      absl::StrAppend(&strict, "\"", word, "\"");
      i += word.size() - 1;
    }
  }
  return strict;
}

const Json& Member(const Json& object, const char* key) {
  static const Json kAbsent;
  const auto found = object.find(key);
  return found == object.end() ? kAbsent : *found;
}

absl::string_view TextOf(const Json& value) {
  return value.is_string() ? value.get_ref<const std::string&>() : absl::string_view();
}

bool ParseNumber(absl::string_view text, uint32_t& number) {
  return absl::SimpleAtoi(text, &number) && number <= format::kMaxLine;
}

absl::StatusOr<Metadata> WithText(Metadata::Kind kind, const Json& object, const char* key) {
  const absl::string_view text = TextOf(Member(object, key));
  if (text.empty() || text.size() > format::kMaxNameSize ||
      std::any_of(text.begin(), text.end(), absl::ascii_iscntrl)) {
    return absl::InvalidArgumentError(absl::StrCat("the comment has no usable \"", key, "\""));
  }
  return Metadata{kind, std::string(text)};
}

absl::StatusOr<Metadata> ParseOutlineCallsite(const Json& object) {
  const Json& positions = Member(object, "positions");
  Metadata metadata = {Metadata::kOutlineCallsite};
  bool ok = positions.is_object();
  for (auto entry = positions.begin(); ok && entry != positions.end(); ++entry) {
    auto& [from, to] = metadata.positions.emplace_back();
    ok = ParseNumber(entry.key(), from) && ParseNumber(TextOf(entry.value()), to);
  }
  if (!ok) return absl::InvalidArgumentError("\"positions\" does not map lines to lines");
  return metadata;
}

absl::StatusOr<Metadata> ParseRewriteFrame(const Json& object) {
  const Json& conditions = Member(object, "conditions");
  const Json& actions = Member(object, "actions");
  if (!conditions.is_array() || !actions.is_array()) {
    return absl::InvalidArgumentError("rewriteFrame needs lists of conditions and actions");
  }
  Metadata metadata = {Metadata::kRewriteFrame};
  for (const Json& condition : conditions) {
    absl::string_view descriptor = TextOf(condition);
    if (!absl::ConsumePrefix(&descriptor, "throws(L") || !absl::ConsumeSuffix(&descriptor, ";)") ||
        descriptor.empty() || descriptor.size() > format::kMaxNameSize) {
      return absl::InvalidArgumentError("a condition is not throws(Lclass;)");
    }
    std::string thrown(descriptor);
    std::replace(thrown.begin(), thrown.end(), '/', '.');
    // All conditions must hold, and an exception has one class.
    if (!metadata.text.empty() && metadata.text != thrown) return Metadata();
    metadata.text = std::move(thrown);
  }
  for (const Json& action : actions) {
    absl::string_view text = TextOf(action);
    uint32_t count = 0;
    if (!absl::ConsumePrefix(&text, "removeInnerFrames(") || !absl::ConsumeSuffix(&text, ")") ||
        !ParseNumber(text, count)) {
      return absl::InvalidArgumentError("an action is not removeInnerFrames(count)");
    }
    metadata.removed_frames = std::min(metadata.removed_frames + count, format::kMaxLine);
  }
  return metadata;
}

}  // namespace

absl::StatusOr<Metadata> ParseMetadata(absl::string_view object, int major_version) {
  // Most comments are one of these two, and parsing one costs as much as ten other lines.
  if (absl::StartsWith(object, R"({"id":"com.android.tools.r8.residualsignature")")) {
    return Metadata();
  }
  if (object == R"({"id":"com.android.tools.r8.synthesized"})" && major_version >= 1) {
    return Metadata{Metadata::kSynthesized};
  }

  if (object.size() > kMaxObjectSize) {
    return absl::InvalidArgumentError("the comment is longer than 64 KiB");
  }
  const Json json = Json::parse(Requote(object), nullptr, /*allow_exceptions=*/false);
  if (!json.is_object()) return absl::InvalidArgumentError("the comment is not a JSON object");
  absl::string_view id = TextOf(Member(json, "id"));
  if (id == "sourceFile") return WithText(Metadata::kSourceFile, json, "fileName");
  if (!absl::ConsumePrefix(&id, "com.android.tools.r8.")) return Metadata();
  if (id == "mapping") return WithText(Metadata::kVersion, json, "version");
  if (major_version >= 1 && id == "synthesized") return Metadata{Metadata::kSynthesized};
  if (major_version >= 2 && id == "outline") return Metadata{Metadata::kOutline};
  if (major_version >= 2 && id == "outlineCallsite") return ParseOutlineCallsite(json);
  if (major_version >= 2 && id == "rewriteFrame") return ParseRewriteFrame(json);
  return Metadata();
}

}  // namespace telesym::r8
