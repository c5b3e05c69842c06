#include "server/store/s3_store.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/base/status_macros.h"
#include "server/store/disk_cache.h"
#include "server/store/s3_client.h"
#include "server/store/s3_writer.h"
#include "spdlog/spdlog.h"

namespace telesym {
namespace {

constexpr uint64_t kMaxPageSize = 1000;
// A server may give empty pages while it passes over deleted objects.
constexpr int kMaxEmptyPages = 1000;
// Servers read a range as signed numbers.
constexpr uint64_t kMaxOffset = uint64_t{1} << 62;

// Each of these is fetched soon after it is put. An index or a code map is what a request waits
// for, while a blob is needed only to make one.
bool IsIndex(absl::string_view key) {
  return absl::StrContains(key, "/indexes/") || absl::StrContains(key, "/code/");
}
bool IsBlob(absl::string_view key) { return absl::StrContains(key, "/blobs/"); }

// Consoles make "folders", and the check at the start leaves an object.
bool IsKey(absl::string_view key) {
  return !key.empty() && key.front() != '.' && key.back() != '/' && !absl::StrContains(key, "/.");
}

std::string Cannot(absl::string_view action, absl::string_view key) {
  return absl::StrCat("the store cannot ", action, " ", key);
}

absl::Status Missing(absl::string_view key) {
  return absl::NotFoundError(absl::StrCat("the store has no ", key));
}

absl::Status Append(const File& from, const File& to) {
  constexpr uint64_t kStep = 64 << 10;
  for (uint64_t offset = 0;; offset += kStep) {
    ASSIGN_OR_RETURN(const std::string bytes, from.Read(offset, kStep));
    if (bytes.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(to.Write(AsBytes(bytes)));
  }
}

class S3Store final : public ObjectStore {
 public:
  S3Store(std::unique_ptr<S3Client> client, std::unique_ptr<DiskCache> cache)
      : client_(std::move(client)), cache_(std::move(cache)) {}

  absl::Status Put(const std::string& key, const File& contents) override {
    return Keep(key, contents, PutS3Object(*client_, key, contents));
  }

  absl::Status PutIfAbsent(const std::string& key, const File& contents) override {
    return Keep(key, contents, PutS3ObjectIfAbsent(*client_, key, contents));
  }

  // S3 shows an object only once it is durable.
  absl::Status Sync(const std::string& /*key*/) override { return absl::OkStatus(); }

  absl::StatusOr<std::string> Read(const std::string& key, uint64_t offset,
                                   uint64_t size) override {
    offset = std::min(offset, kMaxOffset);
    S3Request request = {.method = "GET", .key = key, .answers = {"NoSuchKey", "InvalidRange"}};
    if (offset > 0 || size < kMaxOffset) {
      const uint64_t last = offset + std::clamp<uint64_t>(size, 1, kMaxOffset) - 1;
      request.headers = {{"range", absl::StrCat("bytes=", offset, "-", last)}};
    }
    ASSIGN_OR_RETURN(S3Reply reply, About(Cannot("read", key), client_->Send(request)));
    if (reply.code == "NoSuchKey") return Missing(key);
    if (reply.code == "InvalidRange") return "";
    std::string& bytes = reply.http.body;
    // HTTP lets a server ignore a range.
    if (reply.http.status != 206) {
      bytes.erase(0, offset);
    } else if (!absl::StartsWith(reply.http.header("content-range"),
                                 absl::StrCat("bytes ", offset, "-"))) {
      return About(Cannot("read", key), absl::UnavailableError("S3 sent another range"));
    }
    bytes.resize(std::min<uint64_t>(bytes.size(), size));
    return std::move(bytes);
  }

  // S3 is asked even when there is a copy, since another daemon may have replaced or deleted the
  // object. If not, the reply has no body.
  absl::StatusOr<File> Fetch(const std::string& key) override {
    const DiskCache::Name name = NameOf(key);
    std::optional<DiskCache::Copy> copy = cache_->Find(name);
    S3Request request = {.method = "GET", .key = key, .answers = {"NoSuchKey"}};
    if (copy) {
      request.headers = {{"if-none-match", copy->version}};
      request.answers.emplace_back("NotModified");
    }
    absl::StatusOr<File> file =
        cache_->Add(name, [&](const File& out) -> absl::StatusOr<std::string> {
          request.reply_file = &out;
          ASSIGN_OR_RETURN(const S3Reply reply, About(Cannot("read", key), client_->Send(request)));
          if (reply.code == "NoSuchKey") return Missing(key);
          if (reply.code == "NotModified") return absl::AlreadyExistsError("the copy stands");
          return std::string(reply.http.header("etag"));
        });
    if (absl::IsAlreadyExists(file.status())) return std::move(copy->file);
    if (absl::IsNotFound(file.status())) cache_->Remove(name);
    return file;
  }

  absl::StatusOr<std::vector<ObjectInfo>> List(const std::string& folder, const std::string& after,
                                               uint64_t limit) override {
    return About(Cannot("list", folder), ListPages(folder, after, limit));
  }

  absl::Status Delete(const std::string& key) override {
    cache_->Remove(NameOf(key));
    return About(
        Cannot("delete", key),
        client_->Send({.method = "DELETE", .key = key, .answers = {"NoSuchKey"}}).status());
  }

  absl::StatusOr<File> CreateScratch() override { return cache_->CreateScratch(); }

 private:
  DiskCache::Name NameOf(const std::string& key) const {
    const S3Location& location = client_->location();
    return {absl::StrCat(location.bucket_url, "/", location.prefix, key),
            IsIndex(key) ? DiskCache::Rank::kHigh : DiskCache::Rank::kLow};
  }

  // Brings the cache up to date after a write, and returns the write's status.
  absl::Status Keep(const std::string& key, const File& contents,
                    const absl::StatusOr<std::string>& etag) {
    const DiskCache::Name name = NameOf(key);
    cache_->Remove(name);
    RETURN_IF_ERROR(About(Cannot("write", key), etag.status()));
    if (etag->empty() || !(IsIndex(key) || IsBlob(key)) ||
        !cache_->Fits(name.rank, contents.Size().value_or(0))) {
      return absl::OkStatus();
    }
    const absl::StatusOr<File> copy =
        cache_->Add(name, [&](const File& out) -> absl::StatusOr<std::string> {
          RETURN_IF_ERROR(Append(contents, out));
          return etag;
        });
    if (!copy.ok()) spdlog::warn("{} is not in the disk cache: {}", key, copy.status().ToString());
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<ObjectInfo>> ListPages(const std::string& folder,
                                                    const std::string& after, uint64_t limit) {
    const std::string& prefix = client_->location().prefix;
    std::vector<ObjectInfo> objects;
    S3Request request = {.method = "GET",
                         .query = {{"list-type", "2"}, {"prefix", prefix + folder}},
                         .root = "ListBucketResult"};
    // Some servers refuse a start outside the prefix.
    if (after > folder) {
      if (!absl::StartsWith(after, folder)) return objects;
      request.query["start-after"] = prefix + after;
    }
    std::string last = prefix + after;
    for (int empty_pages = 0; objects.size() < limit;) {
      request.query["max-keys"] = absl::StrCat(std::min(limit - objects.size(), kMaxPageSize));
      ASSIGN_OR_RETURN(const S3Reply reply, client_->Send(request));
      const pugi::xml_node page = reply.xml.document_element();
      for (const pugi::xml_node entry : page.children("Contents")) {
        const std::string name = entry.child_value("Key");
        if (name == prefix + folder) continue;
        ObjectInfo object = {std::string(absl::StripPrefix(name, prefix)), 0, {}};
        if (name <= last || !absl::StartsWith(name, prefix + folder) ||
            !absl::SimpleAtoi(entry.child_value("Size"), &object.size) ||
            !absl::ParseTime(absl::RFC3339_full, entry.child_value("LastModified"),
                             &object.modified, nullptr)) {
          return absl::UnavailableError("S3's listing is malformed or out of order");
        }
        last = name;
        if (IsKey(object.key) && objects.size() < limit) objects.push_back(std::move(object));
      }
      if (!page.child("IsTruncated").text().as_bool()) break;
      const std::string token = page.child_value("NextContinuationToken");
      empty_pages = page.child("Contents") ? 0 : empty_pages + 1;
      if (token.empty() || token == request.query["continuation-token"] ||
          empty_pages > kMaxEmptyPages) {
        return absl::UnavailableError("S3's listing does not lead on");
      }
      request.query["continuation-token"] = token;
      request.query.erase("start-after");
    }
    return objects;
  }

  const std::unique_ptr<S3Client> client_;
  const std::unique_ptr<DiskCache> cache_;
};

absl::StatusOr<std::string> CacheFolder(const StoreOptions& options) {
  if (!options.disk_cache.empty()) return options.disk_cache;
  // systemd sets this for a unit with CacheDirectory=.
  const std::string own = FirstVariable({"CACHE_DIRECTORY"});
  if (!own.empty()) return own.substr(0, own.find(':'));
  const std::string caches = FirstVariable({"XDG_CACHE_HOME"});
  if (absl::StartsWith(caches, "/")) return caches + "/telesymd";
  const std::string home = FirstVariable({"HOME"});
  if (!home.empty()) return home + "/.cache/telesymd";
  return absl::InvalidArgumentError("an S3 store needs --disk-cache, as the user has no home");
}

}  // namespace

absl::StatusOr<std::unique_ptr<ObjectStore>> OpenS3Store(const StoreOptions& options) {
  if (options.s3.timeout <= absl::ZeroDuration()) {
    return absl::InvalidArgumentError("--s3-timeout must be more than 0");
  }
  ASSIGN_OR_RETURN(S3Location location, LocateS3(options.location, options.s3));
  ASSIGN_OR_RETURN(std::unique_ptr<AwsCredentialSource> credentials, AwsCredentialSource::Open());
  ASSIGN_OR_RETURN(const std::string folder, CacheFolder(options));
  ASSIGN_OR_RETURN(std::unique_ptr<DiskCache> cache,
                   DiskCache::Open(folder, options.disk_cache_size));
  const std::string subject =
      absl::StrCat("cannot use the store at ", location.bucket_url, "/", location.prefix);
  auto client =
      std::make_unique<S3Client>(std::move(location), std::move(credentials), options.s3.timeout);
  RETURN_IF_ERROR(About(subject, CheckConditionalWrites(*client)));
  auto store = std::make_unique<S3Store>(std::move(client), std::move(cache));
  // Listing is a permission of its own.
  RETURN_IF_ERROR(About(subject, store->List(".probe/", "", 1).status()));
  return store;
}

}  // namespace telesym
