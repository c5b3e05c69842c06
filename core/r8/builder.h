// Gathers a mapping's lines, in their order, into the tables of format.h.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/index/string_pool.h"
#include "core/r8/format.h"
#include "core/r8/metadata.h"
#include "core/r8/syntax.h"

namespace telesym::r8 {

class Builder {
 public:
  using Warn = std::function<void(uint64_t line_number, absl::string_view problem)>;

  explicit Builder(Warn warn) : warn_(std::move(warn)) {}

  bool in_class() const { return in_class_; }
  bool empty() const { return classes_.empty(); }

  void StartClass(const ClassLine& line, uint64_t line_number);
  void EndClass();
  // Forgets the members of the class that is open.
  void DropMembers() {
    entries_.clear();
    subject_ = Subject::kNone;
  }
  // Only in a class. A line that has a problem takes the rest of its inline chain with it.
  void AddMember(const MemberLine& line, uint64_t line_number);
  // Applies to the class or member added last.
  void AddMetadata(const Metadata& metadata);

  // Call it once.
  std::string Finish();

 private:
  // A method line of the open class.
  struct Entry {
    format::Run name;
    format::LineRange lines;
    format::Position position;
    format::Run rules;  // In class_rules_.
    uint64_t signature_hash;
    uint32_t line_number;
    uint16_t flags;
    bool damaged;
  };
  struct NumberedClass {
    format::Class record;
    uint32_t line_number;
  };
  enum class Subject { kNone, kClass, kMethod };

  format::Run Intern(absl::string_view text);
  absl::string_view Text(format::Run run) const { return strings_.Get({run.first, run.count}); }
  uint32_t SourceOf(absl::string_view class_name);
  void AddRule(const format::Rule& rule);
  void AddMethod(std::span<const Entry> entries);
  void AddChain(std::span<const Entry> entries);
  std::vector<format::Class> SortClasses();

  Warn warn_;
  StringPool strings_;
  absl::flat_hash_map<uint32_t, uint32_t> source_by_name_;
  std::vector<NumberedClass> classes_;
  std::vector<format::Source> sources_;
  std::vector<format::Method> methods_;
  std::vector<format::Chain> chains_;
  std::vector<format::Position> positions_;
  std::vector<format::Rule> rules_;

  bool in_class_ = false;
  Subject subject_ = Subject::kNone;
  std::vector<Entry> entries_;
  std::vector<format::Rule> class_rules_;
  // The range of the line before, if that was malformed.
  format::LineRange damaged_lines_;
};

}  // namespace telesym::r8
