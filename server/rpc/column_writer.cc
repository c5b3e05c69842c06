#include "server/rpc/column_writer.h"

#include "proto/column.h"

namespace telesym {
namespace {

// Past this, a stream starts its tables afresh.
constexpr uint64_t kMaxTableSize = 128 << 20;
constexpr uint64_t kSizeOfEntry = 48;
constexpr uint64_t kSizeOfFrame = 16;
// Room for a usual stack, so that a small reply grows nothing.
constexpr size_t kFramesOfStack = 128;

static_assert(int{index_format::kNearest} == int{v1::FUNCTION_MARK_NEAREST} &&
              int{index_format::kFolded} == int{v1::FUNCTION_MARK_FOLDED});

using Numbers = std::vector<uint32_t>;

// A ModuleColumns before it is packed.
struct ModuleDraft {
  void Start(size_t address_count) {
    members.clear();
    for (Numbers* column : {&statuses, &offsets, &frame_counts}) {
      column->clear();
      column->reserve(address_count);
    }
    for (Numbers* column : {&functions, &files, &lines, &columns}) {
      column->clear();
      column->reserve(2 * address_count);
    }
  }

  void PackInto(v1::ModuleColumns& out) const {
    Pack(statuses, *out.mutable_statuses());
    Pack(offsets, *out.mutable_function_offsets());
    Pack(frame_counts, *out.mutable_frame_counts());
    Pack(functions, *out.mutable_frame_functions());
    Pack(files, *out.mutable_frame_files());
    Pack(lines, *out.mutable_frame_lines());
    Pack(columns, *out.mutable_frame_columns());
    if (!members.empty()) Pack(members, *out.mutable_members());
  }

  Numbers statuses, offsets, frame_counts, members;
  Numbers functions, files, lines, columns;
};

void PackStrings(std::span<const absl::string_view> strings, size_t total, v1::StringColumns& out) {
  constexpr size_t kAhead = 8;
  std::string& data = *out.mutable_data();
  data.reserve(total);
  Numbers sizes(strings.size());
  for (size_t i = 0; i < strings.size(); ++i) {
    if (i + kAhead < strings.size()) {
      const absl::string_view later = strings[i + kAhead];
      for (size_t at = 0; at < later.size(); at += 64) __builtin_prefetch(&later[at]);
    }
    data.append(strings[i].data(), strings[i].size());
    sizes[i] = strings[i].size();
  }
  Pack(sizes, *out.mutable_sizes());
}

}  // namespace

// Gathers one reply. It takes a group of addresses through each step together, so that the memory
// that a step asks for has come by the next.
class ColumnWriter::Reply {
 public:
  explicit Reply(ColumnWriter& writer) : writer_(writer) {
    for (Numbers* column :
         {&new_functions_, &names_, &linkage_names_, &sizes_, &declaration_lines_, &marks_}) {
      column->reserve(kFramesOfStack);
    }
    writer.function_starts_.reserve(kFramesOfStack);
    strings_.reserve(kFramesOfStack);
    if (writer.string_count_ == 0) AddString("");
  }

  absl::Status WriteModule(const ModuleLookup& module, v1::ModuleColumns& out) {
    *out.mutable_result() = module.result();
    if (!module.ok()) return absl::OkStatus();
    module_.Start(module.address_count());
    const bool has_members = !module.result().members().empty();
    RETURN_IF_ERROR(module.ForEachGroup([&](const ModuleLookup::Group& group) {
      const size_t end = module_.statuses.size() + group.addresses.size();
      if (has_members) module_.members.resize(end, group.member);
      module_.statuses.resize(end, group.failure);
      module_.offsets.resize(end);
      module_.frame_counts.resize(end);
      // An APK's addresses are spread over its members.
      const size_t expected = has_members ? group.addresses.size() : module.address_count();
      if (group.target != nullptr) AddGroup(group, expected);
      const uint64_t size = (frame_count_ + module_.lines.size()) * kSizeOfFrame + string_bytes_;
      return size > kMaxMessageSize ? ReplyTooLarge() : absl::OkStatus();
    }));
    frame_count_ += module_.lines.size();
    module_.PackInto(out);
    return absl::OkStatus();
  }

  void WriteTables(v1::Columns& out) const {
    if (!strings_.empty()) PackStrings(strings_, string_bytes_, *out.mutable_strings());
    if (marks_.empty()) return;
    v1::FunctionColumns& functions = *out.mutable_functions();
    Pack(names_, *functions.mutable_names());
    Pack(linkage_names_, *functions.mutable_linkage_names());
    Pack(std::span(writer_.function_starts_).last(marks_.size()), *functions.mutable_starts());
    Pack(sizes_, *functions.mutable_sizes());
    Pack(declaration_lines_, *functions.mutable_declaration_lines());
    Pack(marks_, *functions.mutable_marks());
  }

 private:
  // Fills in the last entries of the address columns.
  void AddGroup(const ModuleLookup::Group& group, size_t expected) {
    const Target& target = *group.target;
    const size_t count = group.addresses.size();
    const std::span statuses = std::span(module_.statuses).last(count);
    const std::span frame_counts = std::span(module_.frame_counts).last(count);
    const size_t first_frame = module_.lines.size();
    for (size_t i = 0; i < count; ++i) {
      statuses[i] = target.StatusOf(group.locations[i]);
      frame_counts[i] = AddFrames(target.index(), group.locations[i]);
    }
    Renumber(target, first_frame, expected);
    const std::span offsets = std::span(module_.offsets).last(count);
    for (size_t i = 0, end = first_frame; i < count; ++i) {
      if (frame_counts[i] == 0) continue;
      end += frame_counts[i];
      const uint64_t start = writer_.function_starts_[module_.functions[end - 1]];
      offsets[i] = target.OffsetFrom(start, group.addresses[i]);
    }
  }

  // With the index's numbers for functions and files. Returns how many.
  uint32_t AddFrames(const Index& index, Location location) {
    uint32_t count = 0;
    index.ForEachFrame(location, [&](uint32_t function, SourcePosition position) {
      module_.functions.push_back(function);
      module_.files.push_back(position.file());
      module_.lines.push_back(position.line());
      module_.columns.push_back(position.column());
      ++count;
    });
    return count;
  }

  // Gives the frames from `first_frame` on the reader's numbers, and adds what it lacks.
  void Renumber(const Target& target, size_t first_frame, size_t expected) {
    const Index& index = target.index();
    Sent& sent = SentOf(target);
    writer_.table_size_ -= sent.files.memory_size() + sent.functions.memory_size();
    const size_t frames = module_.lines.size() - first_frame;
    sent.files.Expect(expected);
    sent.functions.Expect(std::max(expected, frames));
    new_functions_.clear();
    sent.functions.Apply(std::span(module_.functions).subspan(first_frame), [&](uint32_t function) {
      index.PrefetchFunction(function, writer_.with_names_);
      new_functions_.push_back(function);
      return writer_.function_starts_.size() + new_functions_.size() - 1;
    });
    sent.strings.reserve(sent.strings.size() + 2 * new_functions_.size());
    sent.files.Apply(std::span(module_.files).subspan(first_frame),
                     [&](uint32_t file) { return StringNumber(sent, index.FilePath(file)); });
    for (const uint32_t function : new_functions_) AddFunction(sent, index, function);
    writer_.table_size_ += sent.files.memory_size() + sent.functions.memory_size();
  }

  Sent& SentOf(const Target& target) {
    Sent& sent = writer_.sent_[target.build().get()];
    // If the entry is not new, it is of a closed build that had this address.
    if (sent.build.expired()) {
      sent = {.build = target.build(),
              .files = Renumbering(target.index().file_count()),
              .functions = Renumbering(target.index().function_count()),
              .strings = {}};
      writer_.table_size_ += sizeof sent;
    }
    return sent;
  }

  void AddFunction(Sent& sent, const Index& index, uint32_t function) {
    const index_format::Function record = index.FunctionAt(function);
    const uint32_t linkage_name = StringNumber(sent, index.LinkageName(function));
    uint32_t name = 0;
    if (writer_.with_names_) {
      const absl::string_view display = index.DisplayName(function);
      name = display.empty() ? linkage_name : StringNumber(sent, display);
    }
    names_.push_back(name);
    linkage_names_.push_back(linkage_name);
    writer_.function_starts_.push_back(record.start);
    sizes_.push_back(record.size);
    declaration_lines_.push_back(record.declaration_line);
    marks_.push_back(record.marks & (index_format::kNearest | index_format::kFolded));
    writer_.table_size_ += kSizeOfEntry;
  }

  uint32_t StringNumber(Sent& sent, absl::string_view text) {
    if (text.empty()) return 0;
    const auto [entry, added] = sent.strings.try_emplace(text.data(), writer_.string_count_);
    if (added) AddString(text);
    return entry->second;
  }

  void AddString(absl::string_view text) {
    strings_.push_back(text);
    string_bytes_ += text.size();
    writer_.table_size_ += kSizeOfEntry + text.size();
    ++writer_.string_count_;
  }

  ColumnWriter& writer_;
  ModuleDraft module_;
  uint64_t frame_count_ = 0;  // Of the modules before.
  Numbers new_functions_;     // Of the present group.
  // What the reader's tables gain. The strings lie in the indexes.
  std::vector<absl::string_view> strings_;
  uint64_t string_bytes_ = 0;
  Numbers names_, linkage_names_, sizes_, declaration_lines_, marks_;
};

absl::Status ColumnWriter::Write(std::span<const ModuleLookup> modules,
                                 const v1::SymbolizeOptions& options, v1::Columns& out) {
  const bool with_names = !options.linkage_names_only();
  if (string_count_ == 0 || table_size_ > kMaxTableSize || with_names != with_names_) {
    *this = {};
    with_names_ = with_names;
    out.set_reset_tables(true);
  }
  Reply reply(*this);
  for (const ModuleLookup& module : modules) {
    RETURN_IF_ERROR(reply.WriteModule(module, *out.add_modules()));
  }
  reply.WriteTables(out);
  // The response wraps the columns in a tag and a length.
  return out.ByteSizeLong() + 5 > kMaxMessageSize ? ReplyTooLarge() : absl::OkStatus();
}

}  // namespace telesym
