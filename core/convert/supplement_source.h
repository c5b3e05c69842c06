// The ELF files that only complete others' DWARF: dwz files, .dwo files and .dwp packages.
#pragma once

#include "core/convert/source.h"
#include "core/dwarf/split_file.h"
#include "core/elf/elf_file.h"
#include "core/elf/inflate.h"

namespace telesym {

// Keys of FileFacts. The first is empty if the file neither is nor names a dwz file.
std::string DwzKey(const elf::ElfFile& file);
std::string DwoKey(uint64_t id);

// The sections ".debug_NAME" + `suffix`. They are valid while `inflater` is.
absl::StatusOr<dwarf::Sections> ReadDwarfSections(const elf::ElfFile& file, elf::Inflater& inflater,
                                                  absl::string_view suffix = "");

class SupplementSource final : public Source {
 public:
  static absl::StatusOr<std::unique_ptr<Source>> Open(elf::ElfFile file);
  // The one among `siblings` that provides `key`, or null.
  static const SupplementSource* Find(const Siblings& siblings, const std::string& key);

  FileFacts Facts() const override { return facts_; }
  void AddDigests(FileFacts& facts) const override;

  const elf::ElfFile& file() const { return file_; }
  bool has_several_units() const { return facts_.provides_size() > 1; }
  // For a .dwo or .dwp file. The result is valid while `inflater` is.
  absl::StatusOr<std::unique_ptr<dwarf::SplitFile>> OpenSplitFile(elf::Inflater& inflater) const;

 private:
  explicit SupplementSource(elf::ElfFile file) : file_(std::move(file)) {}
  absl::Status DescribeDwz();
  absl::Status DescribeSplitFile();

  elf::ElfFile file_;
  FileFacts facts_;
};

}  // namespace telesym
