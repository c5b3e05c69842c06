#include "core/profile/pprof_file.h"

#include <libdeflate.h>

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <new>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "core/base/field_count.h"
#include "core/base/status_macros.h"
#include "core/profile/id_table.h"

namespace telesym::profile {
namespace {

// Higher levels take twice the time to save a tenth of the bytes.
constexpr int kCompressionLevel = 1;

template <typename... Args>
absl::Status Invalid(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::InvalidArgumentError(absl::StrFormat(format, args...));
}

absl::Status TooLarge(uint64_t max_size) {
  return absl::ResourceExhaustedError(
      absl::StrFormat("the profile is larger than the limit of %d MiB, inflated", max_size >> 20));
}

absl::StatusOr<std::string> Inflate(Bytes file, uint64_t max_size) {
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  std::string out(std::min<uint64_t>(file.size() * 8, max_size), '\0');
  size_t size = 0;
  // A gzip file is a series of members.
  while (!file.empty()) {
    size_t read = 0;
    size_t written = 0;
    const libdeflate_result result =
        libdeflate_gzip_decompress_ex(inflater.get(), file.data(), file.size(), out.data() + size,
                                      out.size() - size, &read, &written);
    if (result == LIBDEFLATE_SUCCESS) {
      file = file.subspan(read);
      size += written;
    } else if (result != LIBDEFLATE_INSUFFICIENT_SPACE) {
      return Invalid("the gzip data is cut short or damaged");
    } else if (out.size() == max_size) {
      return TooLarge(max_size);
    } else {
      out.resize(std::min<uint64_t>(out.size() * 4, max_size));
    }
  }
  out.resize(size);
  return out;
}

class Checker {
 public:
  explicit Checker(const pprof::Profile& profile)
      : profile_(profile),
        mappings_(profile.mapping()),
        locations_(profile.location()),
        functions_(profile.function()) {}

  absl::Status Check() const {
    if (profile_.string_table().empty()) {
      return Invalid("the profile has no string table: it is cut short, or is not a pprof file");
    }
    if (!profile_.string_table(0).empty()) return Invalid("the first string is not empty");
    RETURN_IF_ERROR(CheckIds("mapping", profile_.mapping(), mappings_));
    RETURN_IF_ERROR(CheckIds("location", profile_.location(), locations_));
    RETURN_IF_ERROR(CheckIds("function", profile_.function(), functions_));
    RETURN_IF_ERROR(CheckHeader());
    for (const pprof::Mapping& mapping : profile_.mapping()) {
      RETURN_IF_ERROR(Strings("mapping", mapping.id(), {mapping.filename(), mapping.build_id()}));
    }
    for (const pprof::Function& function : profile_.function()) {
      RETURN_IF_ERROR(Strings("function", function.id(),
                              {function.name(), function.system_name(), function.filename()}));
    }
    for (const pprof::Location& location : profile_.location()) {
      RETURN_IF_ERROR(CheckLocation(location));
    }
    for (int i = 0; i < profile_.sample_size(); ++i) {
      RETURN_IF_ERROR(CheckSample(i + 1, profile_.sample(i)));
    }
    return absl::OkStatus();
  }

 private:
  template <typename Records>
  static absl::Status CheckIds(absl::string_view kind, const Records& records, const IdTable& ids) {
    for (int i = 0; i < records.size(); ++i) {
      const uint64_t id = records[i].id();
      if (id == 0) return Invalid("a %s has the ID 0, which is reserved", kind);
      if (ids.Find(id) != i) return Invalid("two %ss have the ID %d", kind, id);
    }
    return absl::OkStatus();
  }

  // `number` is 0 for a record that there is only one of.
  absl::Status Strings(absl::string_view kind, uint64_t number,
                       std::initializer_list<int64_t> strings) const {
    for (const int64_t string : strings) {
      if (string >= 0 && string < profile_.string_table_size()) continue;
      return Invalid("%s%s refers to string %d, and the profile's last is %d", kind,
                     number == 0 ? "" : absl::StrCat(" ", number), string,
                     profile_.string_table_size() - 1);
    }
    return absl::OkStatus();
  }

  absl::Status CheckHeader() const {
    for (const pprof::ValueType& type : profile_.sample_type()) {
      RETURN_IF_ERROR(Strings("a sample type", 0, {type.type(), type.unit()}));
    }
    for (const int64_t comment : profile_.comment()) {
      RETURN_IF_ERROR(Strings("a comment", 0, {comment}));
    }
    return Strings(
        "the header", 0,
        {profile_.drop_frames(), profile_.keep_frames(), profile_.period_type().type(),
         profile_.period_type().unit(), profile_.default_sample_type(), profile_.doc_url()});
  }

  absl::Status CheckLocation(const pprof::Location& location) const {
    if (location.mapping_id() != 0 && mappings_.Find(location.mapping_id()) == IdTable::kAbsent) {
      return Invalid("location %d refers to mapping %d, which the profile lacks", location.id(),
                     location.mapping_id());
    }
    for (const pprof::Line& line : location.line()) {
      if (functions_.Find(line.function_id()) != IdTable::kAbsent) continue;
      return Invalid("location %d refers to function %d, which the profile lacks", location.id(),
                     line.function_id());
    }
    return absl::OkStatus();
  }

  absl::Status CheckSample(int number, const pprof::Sample& sample) const {
    if (sample.value_size() != profile_.sample_type_size()) {
      return Invalid("sample %d has %d values, and the profile has %d sample types", number,
                     sample.value_size(), profile_.sample_type_size());
    }
    for (const uint64_t id : sample.location_id()) {
      if (locations_.Find(id) != IdTable::kAbsent) continue;
      return Invalid("sample %d refers to location %d, which the profile lacks", number, id);
    }
    for (const pprof::Label& label : sample.label()) {
      RETURN_IF_ERROR(
          Strings("a label of sample", number, {label.key(), label.str(), label.num_unit()}));
    }
    return absl::OkStatus();
  }

  const pprof::Profile& profile_;
  const IdTable mappings_;
  const IdTable locations_;
  const IdTable functions_;
};

}  // namespace

absl::StatusOr<pprof::Profile> ReadPprof(Bytes file, uint64_t max_size) {
  pprof::Profile profile;
  RETURN_IF_ERROR(ReadPprof(file, max_size, profile));
  return profile;
}

absl::Status ReadPprof(Bytes file, uint64_t max_size, pprof::Profile& profile) {
  std::string inflated;
  if (absl::StartsWith(AsText(file), "\x1f\x8b")) {
    ASSIGN_OR_RETURN(inflated, Inflate(file, max_size));
    file = AsBytes(inflated);
  }
  if (file.empty()) return Invalid("the profile is empty");
  if (file.size() > max_size) return TooLarge(max_size);
  const int size = static_cast<int>(file.size());
  const uint64_t max_records = max_size / kBytesPerRecord;
  google::protobuf::io::CodedInputStream in(file.data(), size);
  if (file.size() / 2 > max_records &&
      CountFields(*profile.GetDescriptor(), in, max_records, KnownNumbers::kFree) > max_records) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("the profile has more records than the limit of %d", max_records));
  }
  if (!profile.ParseFromArray(file.data(), size)) {
    return Invalid("this is not a pprof profile, or it is cut short or damaged");
  }
  return CheckPprof(profile);
}

absl::Status CheckPprof(const pprof::Profile& profile) { return Checker(profile).Check(); }

std::string WritePprof(const pprof::Profile& profile) {
  const std::string plain = profile.SerializeAsString();
  const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> deflater(
      libdeflate_alloc_compressor(kCompressionLevel), libdeflate_free_compressor);
  if (!deflater) throw std::bad_alloc();
  // Left uninitialized, the pages that the output never reaches cost nothing.
  const size_t room = libdeflate_gzip_compress_bound(deflater.get(), plain.size());
  const auto out = std::make_unique_for_overwrite<char[]>(room);
  return {out.get(),
          libdeflate_gzip_compress(deflater.get(), plain.data(), plain.size(), out.get(), room)};
}

}  // namespace telesym::profile
