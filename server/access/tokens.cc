#include "server/access/tokens.h"

#include <fcntl.h>
#include <openssl/rand.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/file.h"
#include "core/base/line_decoder.h"
#include "core/base/module_id.h"
#include "core/base/sha256.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"

namespace telesym {
namespace {

constexpr uint64_t kMaxFileMiB = 16;

using Table = absl::flat_hash_map<std::string, Caller>;

// A token is 256 random bits, so a plain hash cannot be turned back, and comparing hashes tells a
// caller with a stopwatch nothing.
std::string HashOf(absl::string_view token) { return Sha256::Of(AsBytes(token)); }

absl::Status AddLine(absl::string_view line, Table& table) {
  const std::vector<absl::string_view> words =
      absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (words.empty() || words[0][0] == '#') return absl::OkStatus();
  const absl::StatusOr<ModuleId> hash = ModuleId::Parse(words[0]);
  if (words.size() < 3 || !hash.ok() || hash->kind() != ModuleId::Kind::kSha256) {
    return absl::InvalidArgumentError(
        "expected sha256:HASH TENANT SCOPES [NAME], as `telesymd token` writes; a comment starts "
        "with #");
  }
  if (hash->value() == HashOf("")) {
    return absl::InvalidArgumentError("it has the hash of an empty token, which anyone could send");
  }
  Caller caller;
  ASSIGN_OR_RETURN(caller.tenant, ParseTenant(words[1]));
  ASSIGN_OR_RETURN(caller.scopes, ParseScopes(words[2]));
  caller.name = Printable(absl::StrJoin(words.begin() + 3, words.end(), " "));
  if (table.try_emplace(hash->value(), std::move(caller)).second) return absl::OkStatus();
  return absl::InvalidArgumentError("an earlier line has the same hash");
}

absl::StatusOr<std::string> ReadAll(const File& file) {
  ASSIGN_OR_RETURN(const uint64_t size, file.Size());
  if (size <= kMaxFileMiB << 20) return file.Read(0, size);
  return absl::ResourceExhaustedError(absl::StrCat("it is larger than ", kMaxFileMiB, " MiB"));
}

absl::StatusOr<Table> Parse(absl::string_view text) {
  Table table;
  absl::Status status;
  DecodeLines(AsBytes(text), [&](const TextLine& line) {
    status = About(absl::StrCat("line ", line.number), AddLine(line.text, table));
    return status.ok();
  });
  RETURN_IF_ERROR(status);
  return table;
}

absl::StatusOr<Table> Read(const std::string& path) {
  ASSIGN_OR_RETURN(const File file, File::Open(path));
  ASSIGN_OR_RETURN(const std::string text, About(path, ReadAll(file)));
  return About(path, Parse(text));
}

absl::Status Append(const std::string& path, std::string line) {
  const File file(open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0640));
  if (file.fd() < 0) return ErrnoError("cannot open it");
  ASSIGN_OR_RETURN(const std::string text, ReadAll(file));
  if (!text.empty() && text.back() != '\n') line.insert(0, "\n");
  // This also refuses to add UTF-8 to a file in another encoding.
  RETURN_IF_ERROR(Parse(text + line).status());
  RETURN_IF_ERROR(file.Write(AsBytes(line)));
  return fsync(file.fd()) == 0 ? absl::OkStatus() : ErrnoError("cannot write it");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Tokens>> Tokens::Load(std::string path) {
  std::unique_ptr<Tokens> tokens(new Tokens(std::move(path)));
  RETURN_IF_ERROR(tokens->Reload());
  return tokens;
}

absl::Status Tokens::Reload() {
  ASSIGN_OR_RETURN(Table table, Read(path_));
  const std::lock_guard lock(mutex_);
  by_hash_.swap(table);
  return absl::OkStatus();
}

absl::StatusOr<Caller> Tokens::Authenticate(absl::string_view authorization) const {
  constexpr absl::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(authorization, kScheme)) {
    return absl::UnauthenticatedError(
        "the daemon needs a token; set TELESYM_TOKEN, or send `Authorization: Bearer TOKEN`");
  }
  const std::string hash = HashOf(absl::StripAsciiWhitespace(authorization.substr(kScheme.size())));
  const std::lock_guard lock(mutex_);
  const auto found = by_hash_.find(hash);
  if (found != by_hash_.end()) return found->second;
  return absl::UnauthenticatedError("the daemon does not know the token, or no longer does");
}

size_t Tokens::size() const {
  const std::lock_guard lock(mutex_);
  return by_hash_.size();
}

bool Tokens::HasTenant(absl::string_view tenant) const {
  const std::lock_guard lock(mutex_);
  return std::any_of(by_hash_.begin(), by_hash_.end(),
                     [&](const auto& entry) { return entry.second.tenant == tenant; });
}

bool Tokens::HasSeveralTenants() const {
  const std::lock_guard lock(mutex_);
  return std::any_of(by_hash_.begin(), by_hash_.end(), [&](const auto& entry) {
    return entry.second.tenant != by_hash_.begin()->second.tenant;
  });
}

absl::StatusOr<std::string> AddToken(const std::string& path, const Caller& caller) {
  std::array<uint8_t, 32> random = {};
  if (RAND_bytes(random.data(), random.size()) != 1) {
    return absl::InternalError("the system gave no random bytes");
  }
  std::string token = "tsym_" + absl::BytesToHexString(AsText(random));
  const std::string line = absl::StrCat(
      "sha256:", absl::BytesToHexString(HashOf(token)), " ", caller.tenant, " ",
      ScopeNames(caller.scopes), caller.name.empty() ? "" : " ", Printable(caller.name), "\n");
  RETURN_IF_ERROR(About(path, Append(path, line)));
  return token;
}

}  // namespace telesym
