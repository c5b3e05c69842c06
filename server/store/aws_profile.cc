#include "server/store/aws_profile.h"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/base/file.h"
#include "core/base/line_decoder.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

constexpr uint64_t kMaxFileSize = 1 << 20;

std::string ProfileName() {
  const std::string name = FirstVariable({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"});
  return name.empty() ? "default" : name;
}

std::string PathOf(const char* variable, const char* name) {
  const std::string path = FirstVariable({variable});
  const std::string home = FirstVariable({"HOME"});
  return path.empty() && !home.empty() ? absl::StrCat(home, "/.aws/", name) : path;
}

absl::StatusOr<std::string> ReadText(const std::string& path) {
  ASSIGN_OR_RETURN(const File file, File::Open(path));
  ASSIGN_OR_RETURN(std::string text, About(path, file.Read(0, kMaxFileSize + 1)));
  if (text.size() > kMaxFileSize) return absl::InvalidArgumentError(path + " is over 1 MiB");
  return text;
}

// A comment starts a line or follows a space.
absl::string_view WithoutComment(absl::string_view line) {
  for (size_t at = 0; (at = line.find_first_of("#;", at)) != line.npos; ++at) {
    if (at == 0 || absl::ascii_isspace(line[at - 1])) return line.substr(0, at);
  }
  return line;
}

absl::string_view Unquoted(absl::string_view value) {
  const bool quoted =
      value.size() >= 2 && (value[0] == '"' || value[0] == '\'') && value.back() == value[0];
  return quoted ? value.substr(1, value.size() - 2) : value;
}

// Nothing if the file has no such section. (inih would cut a session token at 200 characters, and
// a profile's name at 50.)
absl::StatusOr<std::optional<AwsSettings>> ParseProfile(absl::string_view text,
                                                        absl::string_view profile) {
  std::optional<AwsSettings> settings;
  absl::Status status;
  bool inside = false;
  // Lines indented under a name with no value belong to one service.
  size_t nested_beyond = text.npos;
  DecodeLines(AsBytes(text), [&](const TextLine& raw) {
    // Text that was copied from a web page may have no-break spaces.
    const std::string spaced = absl::StrReplaceAll(raw.text, {{"\u00a0", " "}});
    absl::string_view line = absl::StripAsciiWhitespace(WithoutComment(spaced));
    if (line.empty()) return true;
    const size_t indent = line.data() - spaced.data();
    if (line[0] == '[' && line.back() == ']') {
      line = absl::StripAsciiWhitespace(line.substr(1, line.size() - 2));
      absl::ConsumePrefix(&line, "profile ");
      inside = Unquoted(absl::StripAsciiWhitespace(line)) == profile;
      if (inside && !settings) settings.emplace();
      nested_beyond = text.npos;
    } else if (inside && indent <= nested_beyond) {
      const size_t equals = line.find_first_of("=:");
      if (equals == line.npos) {
        status = absl::InvalidArgumentError(
            absl::StrCat("line ", raw.number, " is not NAME = VALUE; was a long line wrapped?"));
        return false;
      }
      const absl::string_view name = absl::StripAsciiWhitespace(line.substr(0, equals));
      const absl::string_view value = absl::StripAsciiWhitespace(line.substr(equals + 1));
      (*settings)[absl::AsciiStrToLower(name)] = std::string(Unquoted(value));
      nested_beyond = value.empty() ? indent : text.npos;
    }
    return true;
  });
  RETURN_IF_ERROR(status);
  return settings;
}

absl::Status Check(const AwsCredentials& credentials) {
  if (credentials.access_key.empty() || credentials.secret_key.empty()) {
    return absl::InvalidArgumentError(
        "both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are needed");
  }
  if (!std::ranges::all_of(credentials.access_key + credentials.session_token,
                           absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(
        "the access key or the session token has a space or a character that is not ASCII");
  }
  return absl::OkStatus();
}

absl::StatusOr<AwsCredentials> ParseCredentials(absl::string_view text,
                                                const std::string& profile) {
  ASSIGN_OR_RETURN(std::optional<AwsSettings> settings, ParseProfile(text, profile));
  if (!settings) {
    return absl::InvalidArgumentError(
        absl::StrCat("it has no section [", profile, "]; AWS_PROFILE chooses another"));
  }
  AwsCredentials credentials = {(*settings)["aws_access_key_id"],
                                (*settings)["aws_secret_access_key"],
                                (*settings)["aws_session_token"]};
  RETURN_IF_ERROR(About(absl::StrCat("in [", profile, "]"), Check(credentials)));
  return credentials;
}

}  // namespace

std::string FirstVariable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    // A value that was read from a file often keeps its newline.
    const absl::string_view value =
        absl::StripAsciiWhitespace(absl::NullSafeStringView(getenv(name)));
    if (!value.empty()) return std::string(value);
  }
  return "";
}

absl::StatusOr<AwsSettings> ReadAwsConfig() {
  const std::string path = PathOf("AWS_CONFIG_FILE", "config");
  const absl::StatusOr<std::string> text = ReadText(path);
  // A service may have a home that it cannot enter, and /dev/null is the custom for "no file".
  if (absl::IsNotFound(text.status()) || path == "/dev/null" ||
      (!text.ok() && FirstVariable({"AWS_CONFIG_FILE"}).empty())) {
    return AwsSettings();
  }
  RETURN_IF_ERROR(text.status());
  ASSIGN_OR_RETURN(const std::optional<AwsSettings> settings,
                   About(path, ParseProfile(*text, ProfileName())));
  return settings.value_or(AwsSettings());
}

absl::StatusOr<std::unique_ptr<AwsCredentialSource>> AwsCredentialSource::Open() {
  auto source = std::make_unique<AwsCredentialSource>();
  AwsCredentials& credentials = source->credentials_;
  credentials = {FirstVariable({"AWS_ACCESS_KEY_ID"}), FirstVariable({"AWS_SECRET_ACCESS_KEY"}),
                 FirstVariable({"AWS_SESSION_TOKEN"})};
  if (!credentials.access_key.empty() || !credentials.secret_key.empty()) {
    RETURN_IF_ERROR(About("in the environment", Check(credentials)));
    return source;
  }
  source->path_ = PathOf("AWS_SHARED_CREDENTIALS_FILE", "credentials");
  source->profile_ = ProfileName();
  const absl::Status status = source->Reload();
  if (absl::IsNotFound(status)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "S3 needs credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or write ",
        source->path_.empty() ? "a file and name it in AWS_SHARED_CREDENTIALS_FILE"
                              : source->path_));
  }
  RETURN_IF_ERROR(status);
  return source;
}

absl::Status AwsCredentialSource::Reload() {
  ASSIGN_OR_RETURN(std::string text, ReadText(path_));
  if (!text.empty() && text == sound_text_) return absl::OkStatus();
  ASSIGN_OR_RETURN(credentials_, About(path_, ParseCredentials(text, profile_)));
  sound_text_ = std::move(text);
  return absl::OkStatus();
}

AwsCredentials AwsCredentialSource::Current() {
  const std::lock_guard lock(mutex_);
  if (!path_.empty()) {
    const absl::Status status = Reload();
    if (!status.ok() && status != last_reload_) {
      spdlog::warn("{}; the earlier credentials stay in use", Printable(status.message()));
    }
    last_reload_ = status;
  }
  return credentials_;
}

}  // namespace telesym
