// Finds and decodes the function table ("pclntab") that the Go runtime keeps for its tracebacks.
#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "core/golang/image.h"

namespace telesym::golang {

// A value that changes along a function's code.
class PcValues {
 public:
  struct Step {
    uint32_t end;  // From the function's start.
    int32_t value;
  };

  explicit PcValues(std::vector<Step> steps = {}) : steps_(std::move(steps)) {}

  // How many bytes of code it describes.
  uint32_t size() const { return steps_.empty() ? 0 : steps_.back().end; }
  // Past the end, the value is -1 for good.
  Step At(uint32_t offset) const {
    const auto step = std::ranges::upper_bound(steps_, offset, {}, &Step::end);
    return step == steps_.end() ? Step{UINT32_MAX, -1} : *step;
  }

 private:
  std::vector<Step> steps_;
};

struct Function {
  // It runs to the next function, so it includes padding.
  AddressRange range;
  uint32_t name = 0;
  uint32_t declaration_line = 0;
  // Where its compilation unit's files start in the list of all units' files.
  uint32_t first_file = 0;
  PcValues files;
  PcValues lines;
  // Indexes into its array of inlined calls; -1 in the function's own code.
  PcValues calls;
  // The address of that array; 0 if unknown.
  uint64_t inline_tree = 0;
};

struct InlinedCall {
  uint32_t name;
  uint32_t declaration_line;
  // The offset in the function of an instruction whose position is that of the call.
  uint32_t site;
};

class Table {
 public:
  // The runtime's module data leads to the table; failing that, it is at `address`.
  // `image` must outlive the table.
  static absl::StatusOr<Table> Find(const Image& image, std::optional<uint64_t> address);

  uint64_t function_count() const { return function_count_; }
  // Each gives nothing if what it reads is damaged. ReadFunction refuses a function that starts
  // before `end`, and moves `end` past it, so reading all takes time in proportion to the code.
  std::optional<Function> ReadFunction(uint64_t index, uint64_t& end) const;
  std::optional<InlinedCall> ReadCall(const Function& function, int32_t index) const;
  std::optional<absl::string_view> Name(uint32_t name) const;
  // The key of one of the values of `function.files`, for Path.
  std::optional<uint32_t> FileKey(const Function& function, int32_t file) const;
  std::optional<absl::string_view> Path(uint32_t key) const;

 private:
  // Named for the first release that wrote each.
  enum class Version { k116, k118, k120 };
  // The external linker may move the parts of a very large program's code apart.
  struct TextSection {
    uint64_t offset;
    uint64_t address;
  };

  explicit Table(const Image& image) : image_(&image) {}
  absl::Status ReadHeader(uint64_t address);
  void ReadModuleData(uint64_t address);
  uint64_t EntryField(uint64_t index, uint64_t field) const;
  std::optional<uint64_t> RecordAddress(uint64_t index) const;
  uint64_t CodeAddress(uint64_t entry) const;
  std::optional<PcValues> ReadValues(uint32_t offset, uint64_t limit) const;

  const Image* image_;
  Version version_ = Version::k116;
  uint64_t instruction_size_ = 1;
  uint64_t function_count_ = 0;
  Bytes names_;
  Bytes unit_files_;
  Bytes paths_;
  Bytes values_;
  uint64_t entries_ = 0;
  // What entries and functions' data count from since Go 1.18; 0 if unknown.
  uint64_t text_ = 0;
  uint64_t function_data_ = 0;
  std::vector<TextSection> text_sections_;
};

}  // namespace telesym::golang
