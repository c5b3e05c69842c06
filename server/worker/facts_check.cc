#include "server/worker/facts_check.h"

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "core/base/byte_reader.h"
#include "core/convert/facts.h"

namespace telesym {
namespace {

constexpr size_t kMaxFactsSize = 4 << 20;
// More than fit in that size, if each is a supplement's key.
constexpr int kMaxFields = 250'000;
constexpr int kMaxAliases = 16;
constexpr int kMaxContents = 16;

// Calls visit(number, contents) for each field of a serialized message, until it returns false.
bool AllFields(Bytes message, absl::FunctionRef<bool(uint64_t, Bytes)> visit) {
  enum WireType { kVarint = 0, kDelimited = 2 };
  ByteReader reader(message);
  while (!reader.AtEnd()) {
    const uint64_t tag = reader.Uleb();
    const uint64_t value = reader.Uleb();
    // The facts have no other types.
    if (tag % 8 != kVarint && tag % 8 != kDelimited) return false;
    if (tag > UINT32_MAX || !visit(tag / 8, reader.Take(tag % 8 == kDelimited ? value : 0))) {
      return false;
    }
  }
  return reader.ok();
}

// Two bytes can parse into hundreds, so the fields are counted first.
absl::Status CheckSize(Bytes facts) {
  int fields = 0;
  int members = 0;
  const auto count = [&](uint64_t, Bytes) { return ++fields <= kMaxFields; };
  const auto count_in_member = [&](uint64_t number, Bytes contents) {
    return number != Member::kFactsFieldNumber && number != Member::kSha256FieldNumber &&
           count(number, contents);
  };
  const bool sound = AllFields(facts, [&](uint64_t number, Bytes contents) {
    if (!count(number, contents)) return false;
    switch (number) {
      case FileFacts::kMembersFieldNumber:
        return ++members <= kMaxMembers && AllFields(contents, count_in_member);
      case FileFacts::kCodeRangesFieldNumber:
      case FileFacts::kCodeSegmentsFieldNumber:
        return AllFields(contents, count);
      default:
        return true;
    }
  });
  if (facts.size() > kMaxFactsSize || fields > kMaxFields) {
    return absl::ResourceExhaustedError(
        "its list of code ranges, members and split units passes the limit of 4 MiB or 250,000 "
        "values");
  }
  return sound ? absl::OkStatus() : Nonsense();
}

std::optional<ModuleId::Kind> KindOfCanonical(const std::string& text) {
  const absl::StatusOr<ModuleId> id = ModuleId::Parse(text);
  return id.ok() && id->ToString() == text ? std::optional(id->kind()) : std::nullopt;
}

bool IsStrongId(const std::string& text) {
  const std::optional<ModuleId::Kind> kind = KindOfCanonical(text);
  return kind == ModuleId::Kind::kGnu || kind == ModuleId::Kind::kSha256 ||
         kind == ModuleId::Kind::kApk;
}

// A digest as an alias would pass the build off as holding another file.
bool IsAlias(const std::string& text) {
  const std::optional<ModuleId::Kind> kind = KindOfCanonical(text);
  return kind && kind != ModuleId::Kind::kSha256 && kind != ModuleId::Kind::kApk;
}

// Such as "x86_64", or empty.
bool IsWord(absl::string_view text) {
  return text.size() <= 16 &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == text.npos;
}

// These become parts of the store's keys.
bool IsSupplementKey(const std::string& key) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(key, absl::MaxSplits(':', 1));
  const auto& [type, hex] = parts;
  return !type.empty() && type.size() <= 16 && std::ranges::all_of(type, absl::ascii_islower) &&
         !hex.empty() && hex.size() <= 2 * ModuleId::kMaxSize &&
         hex.find_first_not_of("0123456789abcdef") == absl::string_view::npos;
}

// The daemon stores each member that has no error.
bool MembersFit(const FileFacts& facts, uint64_t file_size) {
  uint64_t left = file_size + kMaxInflatedTotal;
  for (const Member& member : facts.members()) {
    if (!member.error().empty()) continue;
    if (member.size() > left) return false;
    left -= member.size();
    if (member.has_file_offset() &&
        (member.size() > file_size || member.file_offset() > file_size - member.size())) {
      return false;
    }
  }
  return true;
}

bool AreWellFormed(const FileFacts& facts) {
  return IsStrongId(facts.id()) && IsWord(facts.format()) && IsWord(facts.architecture()) &&
         facts.contents_size() <= kMaxContents && std::ranges::all_of(facts.contents(), IsWord) &&
         facts.aliases_size() <= kMaxAliases && std::ranges::all_of(facts.aliases(), IsAlias) &&
         (facts.mapping_id().empty() ||
          KindOfCanonical(facts.mapping_id()) == ModuleId::Kind::kR8) &&
         facts.provided_digests_size() <= facts.provides_size() &&
         std::ranges::all_of(facts.provides(), IsSupplementKey) &&
         std::ranges::all_of(facts.needs(), IsSupplementKey);
}

}  // namespace

absl::StatusOr<FileFacts> CheckedFacts(const std::string& serialized, uint64_t file_size,
                                       const std::optional<ModuleId>& given_id) {
  if (absl::Status size = CheckSize(AsBytes(serialized)); !size.ok()) return size;
  FileFacts facts;
  if (!facts.ParseFromString(serialized) || !AreWellFormed(facts) ||
      !MembersFit(facts, file_size) || (given_id && facts.id() != given_id->ToString())) {
    return Nonsense();
  }
  // A manifest would keep them for a later release to trust.
  facts.DiscardUnknownFields();
  return facts;
}

}  // namespace telesym
