#include "core/dwarf/dwarf.h"

#include <dwarf.h>

#include "absl/strings/str_format.h"
#include "core/base/mapped_memory.h"
#include "core/base/parallel.h"
#include "core/base/status_macros.h"
#include "core/dwarf/names.h"
#include "core/dwarf/unit.h"
#include "core/dwarf/unit_converter.h"

namespace telesym::dwarf {
namespace {

// One unit on its way through the conversion.
struct Job {
  UnitHeader header;
  std::unique_ptr<Unit> unit = nullptr;
  std::optional<ParsedUnit> parsed = std::nullopt;  // Nothing for a skeleton, or after damage.
  absl::Status status = absl::OkStatus();
};

// Units are found in order, parsed on any thread, and added to the builder in order.
class FileConverter {
 public:
  FileConverter(DebugInfo& file, const Supplements& supplements, const AddressSet& code,
                Architecture architecture, IndexBuilder& builder)
      : file_(file),
        supplements_(supplements),
        code_(code),
        address_mask_(CodeAddressMask(architecture)),
        builder_(builder),
        walker_(file.sections()) {}

  std::vector<std::string> Run(int threads) {
    RunPipeline<Job>(
        threads, [&] { return Next(); }, [&](Job& job) { job.status = Parse(job); },
        [&](Job& job) { Add(job); });
    std::vector<std::string> warnings;
    if (damaged_ > 0) {
      warnings.push_back(absl::StrFormat("DWARF is damaged in %d of %d units, first %s", damaged_,
                                         unit_count_, first_damage_));
    }
    if (!walker_.status().ok()) {
      warnings.push_back(absl::StrFormat("DWARF is damaged: %s", walker_.status().message()));
    }
    if (lost_split_names_ || names_.found_damage() ||
        (!supplements_.dwz_is_missing && names_.failed_in_supplement())) {
      warnings.emplace_back("DWARF is damaged: the names of some functions cannot be read");
    }
    return warnings;
  }

 private:
  std::optional<Job> Next() {
    while (const std::optional<UnitHeader> header = walker_.Next()) {
      ++unit_count_;
      // dwz moves no entry that has code, so partial units matter only where others refer to them.
      if (header->type != DW_UT_type && header->type != DW_UT_partial) return Job{*header};
    }
    return std::nullopt;
  }

  absl::Status Parse(Job& job) const {
    ASSIGN_OR_RETURN(job.unit, Unit::Open(file_, job.header));
    if (job.unit->IsSkeleton()) return absl::OkStatus();
    ASSIGN_OR_RETURN(job.parsed, ParseUnit(*job.unit, code_, address_mask_));
    return absl::OkStatus();
  }

  void Add(Job& job) {
    if (job.parsed) {
      job.status = Convert(*job.parsed, names_);
    } else if (job.status.ok() && job.unit->HasCode()) {
      const std::optional<absl::string_view> name = job.unit->String(job.unit->root()[kDwoName]);
      job.status = About(name.value_or("its split unit").substr(0, 200), AddSkeleton(*job.unit));
    }
    if (!job.status.ok() && damaged_++ == 0) {
      first_damage_ =
          absl::StrFormat("in the unit at %#x, %s", job.header.offset, job.status.message());
    }
    Leave(job.header.end);
  }

  // Only one split file is open at a time, so split units are parsed here, in order.
  absl::Status AddSkeleton(Unit& skeleton) {
    ASSIGN_OR_RETURN(SplitFile* const file, supplements_.find_split_file(skeleton.DwoId()));
    if (file == nullptr) {
      // With -fsplit-dwarf-inlining a skeleton has the inlined calls. Otherwise its lines alone
      // would put an inlined function's line under its caller's name.
      return skeleton.HasChildren() ? ParseAndConvert(skeleton, names_) : absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const std::unique_ptr<Unit> unit, file->OpenUnit(skeleton));
    NameFinder names;  // It must not outlive the units that it has seen.
    absl::Status status = ParseAndConvert(*unit, names);
    lost_split_names_ |= names.found_damage();
    return status;
  }

  absl::Status ParseAndConvert(Unit& unit, NameFinder& names) {
    ASSIGN_OR_RETURN(const ParsedUnit parsed, ParseUnit(unit, code_, address_mask_));
    return Convert(parsed, names);
  }

  absl::Status Convert(const ParsedUnit& parsed, NameFinder& names) {
    RETURN_IF_ERROR(ConvertUnit(parsed, names, builder_));
    builder_.NoteSource(SymbolSource::kDwarf);
    return absl::OkStatus();
  }

  void Leave(uint64_t end) {
    const Sections& sections = file_.sections();
    if (sections.info_stream != nullptr) return sections.info_stream->Leave(end);
    MappedMemory::DropFilePages(TakeHugePages(sections.info.first(end), dropped_));
  }

  DebugInfo& file_;
  const Supplements& supplements_;
  const AddressSet& code_;
  const uint64_t address_mask_;
  IndexBuilder& builder_;

  // For Next.
  UnitWalker walker_;
  size_t unit_count_ = 0;

  // For Add.
  NameFinder names_;
  bool lost_split_names_ = false;
  size_t damaged_ = 0;
  std::string first_damage_;
  uint64_t dropped_ = 0;
};

}  // namespace

bool MayReferAcrossUnits(Bytes abbrev) {
  return MayHaveAttribute(abbrev, [](uint64_t name, uint64_t form) {
    return (form == DW_FORM_ref_addr || form == DW_FORM_indirect) &&
           (name == DW_AT_abstract_origin || name == DW_AT_specification);
  });
}

std::vector<std::string> AddDwarf(const Sections& sections, const Supplements& supplements,
                                  const AddressSet& code, Architecture architecture,
                                  IndexBuilder& builder, int threads) {
  std::optional<DebugInfo> dwz;
  if (supplements.dwz) dwz.emplace(*supplements.dwz);
  DebugInfo file(sections, dwz ? &*dwz : nullptr);
  return FileConverter(file, supplements, code, architecture, builder).Run(threads);
}

}  // namespace telesym::dwarf
