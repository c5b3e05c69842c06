// A listing of a kernel's symbols: /proc/kallsyms or System.map.
#pragma once

#include <compare>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/bytes.h"
#include "core/index/builder.h"

namespace telesym::kernel {

// Where a canonical listing puts `_stext`. No kernel is linked near it, so these addresses cannot
// be mistaken for another file's.
inline constexpr uint64_t kNominalStext = 0xfffffff100000000;

// What is the same on every boot: the core kernel's code, relative to `_stext`.
class Kallsyms {
 public:
  struct Entry {
    uint64_t address;
    std::string name;
    char type;  // As nm prints it.

    auto operator<=>(const Entry&) const = default;
  };

  // Whether the first bytes of a file look like a kernel's listing, rather than a program's.
  static bool Recognise(Bytes head);
  static absl::StatusOr<Kallsyms> Parse(Bytes file);

  // A listing that parses to the same symbols, and is the same for every boot.
  std::string CanonicalText() const;
  // Adds the symbols of a kernel whose `_stext` is at `stext`.
  void AddTo(IndexBuilder& builder, uint64_t stext) const;

 private:
  explicit Kallsyms(std::vector<Entry> entries) : entries_(std::move(entries)) {}

  // Sorted, with `_stext` at kNominalStext. Beside the code's symbols there are only those
  // that end a stretch of code.
  std::vector<Entry> entries_;
};

}  // namespace telesym::kernel
