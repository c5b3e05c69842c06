#include "core/convert/kallsyms_source.h"

#include <algorithm>

#include "core/base/status_macros.h"
#include "core/convert/convert.h"
#include "core/kernel/kallsyms.h"

namespace telesym {
namespace {

class KallsymsSource final : public Source {
 public:
  KallsymsSource(Bytes bytes, kernel::Kallsyms listing)
      : bytes_(bytes), listing_(std::move(listing)) {}

  FileFacts Facts() const override {
    FileFacts facts;
    facts.set_format("kallsyms");
    facts.add_contents("kallsyms");
    facts.set_needs_rewriting(listing_.CanonicalText() != AsText(bytes_));
    return facts;
  }

  bool ContentIsAnId() const override { return false; }

  Warnings AddSymbols(const Siblings& siblings, IndexBuilder& builder) const override {
    if (!siblings.kernel_stext && siblings.formats.size() > 1) {
      return {"left out: the build's other files do not say where _stext is; upload vmlinux"};
    }
    const uint64_t stext = siblings.kernel_stext.value_or(kernel::kNominalStext);
    builder.SetKernelStext(stext);
    if (!siblings.kernel_stext) builder.SetAddressBase(AddressBase::kStext);
    listing_.AddTo(builder, stext);
    return {};
  }

  absl::Status Rewrite(const File& out) const override {
    return out.Write(AsBytes(listing_.CanonicalText()));
  }

 private:
  Bytes bytes_;
  kernel::Kallsyms listing_;
};

}  // namespace

bool IsKallsyms(Bytes bytes) {
  return kernel::Kallsyms::Recognise(bytes.first(std::min(bytes.size(), kHeadSize)));
}

absl::StatusOr<std::unique_ptr<Source>> OpenKallsyms(Bytes bytes) {
  ASSIGN_OR_RETURN(kernel::Kallsyms listing, kernel::Kallsyms::Parse(bytes));
  return std::make_unique<KallsymsSource>(bytes, std::move(listing));
}

}  // namespace telesym
