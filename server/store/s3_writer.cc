#include "server/store/s3_writer.h"

#include <algorithm>
#include <sstream>

#include "absl/random/random.h"
#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"
#include "server/store/object_store.h"
#include "server/store/parallel.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

constexpr uint64_t kPartSize = 16 << 20;
constexpr uint64_t kMaxParts = 10'000;
constexpr int kPartsAtOnce = 4;

// A write whose reply is lost is sent again, and then fails on what it did the first time. This
// piece of an object's metadata tells whose write it was.
constexpr char kWriterHeader[] = "x-amz-meta-telesym-writer";
// No key of the store's starts with a dot.
constexpr char kProbeKey[] = ".probe";

std::string NewWriter() {
  absl::BitGen random;
  return absl::StrFormat("%016x%016x", absl::Uniform<uint64_t>(random),
                         absl::Uniform<uint64_t>(random));
}

// Empty if there is no such object, or it does not say.
absl::StatusOr<std::string> WriterOf(S3Client& client, const std::string& key) {
  ASSIGN_OR_RETURN(const S3Reply reply,
                   client.Send({.method = "HEAD", .key = key, .answers = {"NotFound"}}));
  return std::string(reply.http.header(kWriterHeader));
}

absl::StatusOr<FileRange> AllOf(const File& file) {
  const absl::StatusOr<uint64_t> size = file.Size();
  RETURN_IF_ERROR(AsStoreError(size.status()));
  return FileRange{&file, 0, *size};
}

absl::StatusOr<std::string> EtagOf(const absl::StatusOr<S3Reply>& reply) {
  RETURN_IF_ERROR(reply.status());
  return std::string(reply->http.header("etag"));
}

// Returns the parts' ETags.
absl::StatusOr<std::vector<std::string>> PutParts(S3Client& client, const std::string& key,
                                                  const std::string& upload, FileRange all) {
  const uint64_t part_size = std::max(kPartSize, all.size / kMaxParts + 1);
  const uint64_t count = (all.size + part_size - 1) / part_size;
  std::vector<std::string> etags(count);
  RETURN_IF_ERROR(InParallel(kPartsAtOnce, count, [&](size_t i) -> absl::Status {
    const uint64_t offset = i * part_size;
    const FileRange part = {all.file, offset, std::min(part_size, all.size - offset)};
    ASSIGN_OR_RETURN(
        etags[i],
        EtagOf(client.Send({.method = "PUT",
                            .key = key,
                            .query = {{"partNumber", absl::StrCat(i + 1)}, {"uploadId", upload}},
                            .body = part})));
    return absl::OkStatus();
  }));
  return etags;
}

std::string ListOfParts(const std::vector<std::string>& etags) {
  pugi::xml_document document;
  pugi::xml_node root = document.append_child("CompleteMultipartUpload");
  root.append_attribute("xmlns") = "http://s3.amazonaws.com/doc/2006-03-01/";
  for (size_t i = 0; i < etags.size(); ++i) {
    pugi::xml_node part = root.append_child("Part");
    part.append_child("PartNumber").text() = i + 1;
    part.append_child("ETag").text() = etags[i].c_str();
  }
  std::ostringstream text;
  document.save(text, "", pugi::format_raw);
  return std::move(text).str();
}

absl::StatusOr<std::string> FinishUpload(S3Client& client, const std::string& key,
                                         const std::string& upload, const std::string& writer,
                                         FileRange all) {
  ASSIGN_OR_RETURN(const std::vector<std::string> etags, PutParts(client, key, upload, all));
  const std::string parts = ListOfParts(etags);
  ASSIGN_OR_RETURN(const S3Reply reply, client.Send({.method = "POST",
                                                     .key = key,
                                                     .query = {{"uploadId", upload}},
                                                     .body = parts,
                                                     .root = "CompleteMultipartUploadResult",
                                                     .answers = {"NoSuchUpload"}}));
  if (reply.code.empty()) return reply.xml.document_element().child_value("ETag");
  ASSIGN_OR_RETURN(const std::string found, WriterOf(client, key));
  if (found == writer) return "";
  return absl::UnavailableError("S3 dropped the upload before it was complete");
}

absl::StatusOr<std::string> PutInParts(S3Client& client, const std::string& key, FileRange all) {
  const std::string writer = NewWriter();
  ASSIGN_OR_RETURN(const S3Reply begun, client.Send({.method = "POST",
                                                     .key = key,
                                                     .query = {{"uploads", ""}},
                                                     .headers = {{kWriterHeader, writer}},
                                                     .body = "",
                                                     .root = "InitiateMultipartUploadResult"}));
  const std::string upload = begun.xml.document_element().child_value("UploadId");
  if (upload.empty()) return absl::UnavailableError("S3 gave the upload no ID");
  absl::StatusOr<std::string> etag = FinishUpload(client, key, upload, writer, all);
  if (etag.ok()) return etag;
  const absl::StatusOr<S3Reply> aborted = client.Send({.method = "DELETE",
                                                       .key = key,
                                                       .query = {{"uploadId", upload}},
                                                       .answers = {"NoSuchUpload"}});
  if (!aborted.ok()) spdlog::warn("the parts of {} stay: {}", key, aborted.status().ToString());
  return etag;
}

absl::StatusOr<S3Reply> SendIfAbsent(S3Client& client, const std::string& key,
                                     const std::string& writer, decltype(S3Request::body) body) {
  return client.Send({.method = "PUT",
                      .key = key,
                      .headers = {{"if-none-match", "*"}, {kWriterHeader, writer}},
                      .body = body,
                      .answers = {"PreconditionFailed"}});
}

}  // namespace

absl::StatusOr<std::string> PutS3Object(S3Client& client, const std::string& key,
                                        const File& contents) {
  ASSIGN_OR_RETURN(const FileRange all, AllOf(contents));
  if (all.size > kPartSize) return PutInParts(client, key, all);
  return EtagOf(client.Send({.method = "PUT", .key = key, .body = all}));
}

absl::StatusOr<std::string> PutS3ObjectIfAbsent(S3Client& client, const std::string& key,
                                                const File& contents) {
  ASSIGN_OR_RETURN(const FileRange all, AllOf(contents));
  const std::string writer = NewWriter();
  const absl::StatusOr<S3Reply> reply = SendIfAbsent(client, key, writer, all);
  if (!reply.ok() || reply->code.empty()) return EtagOf(reply);
  ASSIGN_OR_RETURN(const std::string found, WriterOf(client, key));
  if (found == writer) return "";
  return absl::AlreadyExistsError("it exists");
}

absl::Status CheckConditionalWrites(S3Client& client) {
  // The first write succeeds in a new store.
  for (int round = 0; round < 2; ++round) {
    ASSIGN_OR_RETURN(const S3Reply reply,
                     SendIfAbsent(client, kProbeKey, NewWriter(), "telesym\n"));
    if (!reply.code.empty()) return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      "the server ignores If-None-Match, so one upload could overwrite the record of another; use "
      "a server with conditional writes");
}

}  // namespace telesym
