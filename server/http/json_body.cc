#include "server/http/json_body.h"

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "core/base/bytes.h"
#include "core/base/line_decoder.h"
#include "core/base/status_macros.h"
#include "google/protobuf/util/json_util.h"
#include "nlohmann/json.hpp"
#include "server/rpc/value_count.h"

namespace telesym::http {
namespace {

// Protobuf's parser drops a null from a list, and flattens nested lists and repeated keys, so that
// addresses would take each other's answers. It also builds all that it is given. This goes first.
class ShapeCheck final : public nlohmann::json::json_sax_t {
 public:
  const absl::Status& status() const { return status_; }
  size_t object_count() const { return object_count_; }

  bool null() override { return InList() ? Refuse("a list holds null") : Count(); }
  bool boolean(bool /*value*/) override { return Count(); }
  bool number_integer(number_integer_t /*value*/) override { return Count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return Count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return Count(); }
  bool string(string_t& /*value*/) override { return Count(); }
  bool binary(binary_t& /*value*/) override { return Count(); }

  bool start_object(size_t /*size*/) override {
    ++object_count_;
    return Open(false);
  }
  bool start_array(size_t /*size*/) override {
    return InList() ? Refuse("a list holds a list") : Open(true);
  }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }

  bool key(string_t& name) override {
    if (open_.back().keys.size() == kMaxKeys) return Refuse("an object has too many keys");
    // A field has two spellings, such as `max_wait` and `maxWait`.
    const std::string field = absl::AsciiStrToLower(absl::StrReplaceAll(name, {{"_", ""}}));
    return open_.back().keys.insert(field).second || Refuse("an object repeats the key " + name);
  }

  bool parse_error(size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return Refuse(absl::StrCat("it cannot be read at byte ", position));
  }

 private:
  // More than any message of the API has.
  static constexpr size_t kMaxDepth = 32;
  static constexpr size_t kMaxKeys = 100;

  struct Container {
    bool is_list;
    absl::flat_hash_set<std::string> keys;
  };

  bool InList() const { return !open_.empty() && open_.back().is_list; }

  bool Open(bool is_list) {
    if (open_.size() == kMaxDepth) return Refuse("it is nested too deeply");
    open_.push_back({is_list, {}});
    return Count();
  }

  bool Close() {
    open_.pop_back();
    return true;
  }

  bool Count() {
    if (++count_ > kMaxValues) status_ = TooManyValues();
    return status_.ok();
  }

  bool Refuse(absl::string_view cause) {
    status_ = absl::InvalidArgumentError(cause);
    return false;
  }

  std::vector<Container> open_;
  size_t count_ = 0;
  size_t object_count_ = 0;
  absl::Status status_;
};

absl::Status Parse(const std::string& text, Permit& permit, google::protobuf::Message& message) {
  ShapeCheck check;
  nlohmann::json::sax_parse(text, &check);
  RETURN_IF_ERROR(check.status());
  RETURN_IF_ERROR(permit.HoldMessage(text.size() + check.object_count() * kSizeOfValue));
  const auto status = google::protobuf::util::JsonStringToMessage(text, &message);
  return status.ok() ? absl::OkStatus() : absl::InvalidArgumentError(status.message().ToString());
}

}  // namespace

absl::Status ParseJson(const std::string& body, Permit& permit,
                       google::protobuf::Message& message) {
  std::string text;
  DecodeLines(AsBytes(body), [&](const TextLine& line) {
    absl::StrAppend(&text, line.text, "\n");
    return true;
  });
  if (absl::StripAsciiWhitespace(text).empty()) return absl::OkStatus();
  absl::Status status = Parse(text, permit, message);
  if (!absl::IsInvalidArgument(status)) return status;
  return About(absl::StrCat("the body is not a ", message.GetTypeName(), " in JSON"), status);
}

}  // namespace telesym::http
