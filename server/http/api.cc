// The API's methods over HTTP. Every one goes through the gateway, as it does for gRPC.

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/status_macros.h"
#include "core/base/text.h"
#include "google/protobuf/util/json_util.h"
#include "server/http/handlers.h"
#include "server/http/json_body.h"
#include "telesym/v1/artifacts.pb.h"
#include "telesym/v1/crash.pb.h"
#include "telesym/v1/profile.pb.h"

namespace telesym::http {
namespace {

namespace protobuf = google::protobuf;
using protobuf::Message;
using protobuf::MessageLite;

constexpr uint64_t kMaxReportSize = 16 << 20;
constexpr uint64_t kUploadStep = 1 << 20;

// A call's two directions, as functions. `read` gives false at the end.
class Relay final : public CarriedMessages {
 public:
  using Reader = absl::FunctionRef<absl::StatusOr<bool>(Message&)>;
  using Writer = absl::FunctionRef<absl::Status(const Message&)>;

  Relay(Reader read, Writer write) : read_(read), write_(write) {}

  bool Read(MessageLite& request) override {
    const absl::StatusOr<bool> more = read_(dynamic_cast<Message&>(request));
    return Check(more.status()) && *more;
  }
  bool Write(const MessageLite& response) override {
    return Check(write_(dynamic_cast<const Message&>(response)));
  }

 private:
  const Reader read_;
  const Writer write_;
};

// One method, as one request reaches it.
struct Endpoint {
  absl::Status Stream(Relay::Reader read, Relay::Writer write) const {
    if (!request.permit) return absl::InternalError("the request was not admitted");
    Relay relay(read, write);
    return gateway.Serve(
        entry, request.Header("authorization"), *request.permit,
        {.cancelled = request.cancelled, .client = request.client, .caller = request.caller},
        relay);
  }

  // For a method with one request, which this takes the contents of.
  absl::Status Send(Message& message, Relay::Writer write) const {
    const auto read = [&](Message& out) {
      out.GetReflection()->Swap(&out, &message);
      return true;
    };
    return Stream(read, write);
  }

  const Gateway& gateway;
  const Gateway::Entry& entry;
  ObjectStore& store;
  Request& request;
};

auto AsJsonInto(Response& response) {
  return [&response](const Message& message) -> absl::Status {
    ASSIGN_OR_RETURN(response, JsonResponse(message));
    return absl::OkStatus();
  };
}

// Sets the fields that the query names. Each of `names` is a string, a list of them or a bool.
absl::Status SetFields(const Pairs& query, const std::vector<absl::string_view>& names,
                       Message& message) {
  const protobuf::Reflection& reflection = *message.GetReflection();
  for (const auto& [name, value] : query) {
    if (std::ranges::count(names, name) == 0) {
      return absl::InvalidArgumentError(absl::StrCat(
          "there is no parameter \"", name, "\"; this route has ", absl::StrJoin(names, ", ")));
    }
    const protobuf::FieldDescriptor* field = message.GetDescriptor()->FindFieldByName(name);
    if (field == nullptr) continue;  // It is the route's own.
    if (field->is_repeated()) {
      for (const absl::string_view item : absl::StrSplit(value, ',', absl::SkipWhitespace())) {
        reflection.AddString(&message, field, ValidUtf8(item));
      }
    } else if (field->type() != protobuf::FieldDescriptor::TYPE_BOOL) {
      reflection.SetString(&message, field, ValidUtf8(value));
    } else if (bool on = true; value.empty() || absl::SimpleAtob(value, &on)) {
      reflection.SetBool(&message, field, on);
    } else {
      return absl::InvalidArgumentError(name + " must be true or false");
    }
  }
  return absl::OkStatus();
}

// Whether `format` asks for JSON in place of `plain`.
absl::StatusOr<bool> WantsJson(const Pairs& query, absl::string_view plain) {
  const auto format = std::ranges::find(query, "format", &Pairs::value_type::first);
  if (format == query.end() || format->second == plain) return false;
  if (format->second == "json") return true;
  return absl::InvalidArgumentError(absl::StrCat("format must be ", plain, " or json"));
}

absl::StatusOr<Response> CallWithJson(const Endpoint& endpoint) {
  if (!endpoint.request.query.empty()) {
    return absl::InvalidArgumentError("this route takes its fields in the body, as JSON");
  }
  const auto read = [&](Message& out) -> absl::StatusOr<bool> {
    RETURN_IF_ERROR(ParseJson(endpoint.request.body, *endpoint.request.permit, out));
    return true;
  };
  Response response;
  RETURN_IF_ERROR(endpoint.Stream(read, AsJsonInto(response)));
  return response;
}

absl::StatusOr<Response> Crash(const Endpoint& endpoint) {
  Request& request = endpoint.request;
  v1::SymbolizeCrashRequest message;
  RETURN_IF_ERROR(SetFields(request.query, {"with_ids", "hide_runtime", "no_infer", "format"},
                            *message.mutable_options()));
  ASSIGN_OR_RETURN(const bool json, WantsJson(request.query, "text"));
  message.set_report(std::move(request.body));
  Response response;
  RETURN_IF_ERROR(endpoint.Send(message, [&](const Message& reply) {
    if (json) return AsJsonInto(response)(reply);
    const auto& report = dynamic_cast<const v1::SymbolizeCrashResponse&>(reply).report();
    response.body = report.text();
    for (const std::string& note : report.notes()) {
      absl::StrAppend(&response.body, "note: ", Printable(note), "\n");
    }
    if (report.ask_again()) response.headers.emplace_back("Telesym-Ask-Again", "true");
    return absl::OkStatus();
  }));
  return response;
}

absl::StatusOr<Response> Profile(const Endpoint& endpoint) {
  Request& request = endpoint.request;
  v1::SymbolizeProfileRequest message;
  RETURN_IF_ERROR(SetFields(request.query, {"no_infer", "format"}, message));
  ASSIGN_OR_RETURN(const bool json, WantsJson(request.query, "pprof"));
  message.set_profile(std::move(request.body));
  Response response;
  RETURN_IF_ERROR(endpoint.Send(message, [&](const Message& reply) {
    if (json) return AsJsonInto(response)(reply);
    const auto& answer = dynamic_cast<const v1::SymbolizeProfileResponse&>(reply);
    response = {kBinary, answer.profile()};
    response.headers.emplace_back("Telesym-Unresolved",
                                  absl::StrCat(answer.locations().unresolved()));
    if (answer.ask_again()) response.headers.emplace_back("Telesym-Ask-Again", "true");
    return absl::OkStatus();
  }));
  return response;
}

absl::StatusOr<Response> Export(const Endpoint& endpoint) {
  v1::ExportBuildRequest message;
  message.set_id(ValidUtf8(endpoint.request.arguments[0]));
  ASSIGN_OR_RETURN(File file, endpoint.store.CreateScratch());
  RETURN_IF_ERROR(endpoint.Send(message, [&](const Message& reply) {
    const std::string& data = dynamic_cast<const v1::ExportBuildResponse&>(reply).data();
    return AsStoreError(file.Write(AsBytes(data)));
  }));
  return Response{.type = kBinary, .file = std::move(file)};
}

absl::StatusOr<v1::UploadHeader> HeaderOf(const Request& request) {
  v1::UploadHeader header;
  header.set_name(ValidUtf8(request.arguments[0]));
  header.set_size(request.body_size);
  header.set_sha256(request.file_sha256);
  RETURN_IF_ERROR(
      SetFields(request.query, {"replace", "no_wait", "id", "mapping_for", "sha256"}, header));
  return header;
}

// Refuses what it can before the body comes, and gives the body a file.
absl::Status PrepareUpload(Libraries& libraries, Request& request) {
  RETURN_IF_ERROR(HeaderOf(request).status());
  FileRecord file;
  uint64_t size = 0;
  if (absl::SimpleAtoi(request.Header("content-length"), &size)) file.set_size(size);
  file.mutable_provenance()->set_contributed(!request.caller.May(kUploadScope));
  RETURN_IF_ERROR(About(request.arguments[0], libraries.Of(request.caller.tenant).Admit(file)));
  ASSIGN_OR_RETURN(request.file, libraries.store().CreateScratch());
  return absl::OkStatus();
}

// An upload's header needs the digest, so the body is on disk before the call begins.
absl::StatusOr<Response> Upload(const Endpoint& endpoint) {
  const Request& request = endpoint.request;
  if (!request.file) return absl::InternalError("the body was not kept");
  const File& file = *request.file;
  ASSIGN_OR_RETURN(const v1::UploadHeader header, HeaderOf(request));
  bool begun = false;
  uint64_t sent = 0;
  const auto read = [&](Message& out) -> absl::StatusOr<bool> {
    auto& message = dynamic_cast<v1::UploadRequest&>(out);
    if (!std::exchange(begun, true)) {
      *message.mutable_header() = header;
      return true;
    }
    if (request.cancelled()) return CallCancelled();
    absl::StatusOr<std::string> data = file.Read(sent, kUploadStep);
    RETURN_IF_ERROR(AsStoreError(data.status()));
    sent += data->size();
    message.set_data(*std::move(data));
    return !message.data().empty();
  };
  Response response;
  RETURN_IF_ERROR(endpoint.Stream(read, AsJsonInto(response)));
  return response;
}

}  // namespace

absl::Status Enter(absl::StatusOr<Gateway::Admitted> admitted, Request& request) {
  RETURN_IF_ERROR(admitted.status());
  request.caller = std::move(admitted->caller);
  request.permit = std::move(admitted->permit);
  return absl::OkStatus();
}

absl::StatusOr<Response> JsonResponse(const Message& message) {
  if (message.ByteSizeLong() > kMaxMessageSize) return ReplyTooLarge();
  protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  Response response = {kJson};
  const auto status = protobuf::util::MessageToJsonString(message, &response.body, options);
  if (!status.ok()) return absl::InternalError(status.message().ToString());
  response.body += '\n';
  return response;
}

void AddApiRoutes(const Gateway& gateway, Libraries& libraries, std::vector<Route>& routes) {
  for (const Gateway::Entry& entry : gateway.entries()) {
    const protobuf::MethodDescriptor& descriptor = entry.descriptor;
    const std::string& name = descriptor.name();
    const bool is_upload = name == "Upload";
    const auto admit = [&, is_upload](Request& request) -> absl::Status {
      RETURN_IF_ERROR(Enter(gateway.Admit(entry, request.Header("authorization")), request));
      return is_upload ? PrepareUpload(libraries, request) : absl::OkStatus();
    };
    const auto add = [&](const char* verb, std::string pattern, uint64_t max_body_size,
                         absl::StatusOr<Response> (*serve)(const Endpoint&)) {
      routes.push_back({.verb = verb,
                        .pattern = std::move(pattern),
                        .scopes = entry.scopes,
                        .max_body_size = max_body_size,
                        .admit = admit,
                        .serve = [&gateway, &entry, &libraries, serve](Request& request) {
                          return serve({gateway, entry, libraries.store(), request});
                        }});
    };
    if (!descriptor.client_streaming() && !descriptor.server_streaming()) {
      add("POST", "/v1/" + name, kMaxMessageSize, CallWithJson);
    }
    if (is_upload) add("PUT", "/v1/files/**", libraries.options().max_upload_size, Upload);
    if (name == "SymbolizeCrash") add("POST", "/v1/crash", kMaxReportSize, Crash);
    if (name == "SymbolizeProfile") add("POST", "/v1/profile", kMaxMessageSize, Profile);
    if (name == "ExportBuild") add("GET", "/v1/export/**", 0, Export);
  }
}

}  // namespace telesym::http
