#include "server/rpc/column_writer.h"

namespace telesym {
namespace {

// Past this, a stream starts its tables afresh.
constexpr uint64_t kMaxTableSize = 128 << 20;
constexpr uint64_t kSizeOfEntry = 48;
constexpr uint64_t kSizeOfFrame = 16;

static_assert(int{index_format::kNearest} == int{v1::FUNCTION_MARK_NEAREST} &&
              int{index_format::kFolded} == int{v1::FUNCTION_MARK_FOLDED});

}  // namespace

class ColumnWriter::GroupWriter {
 public:
  GroupWriter(ColumnWriter& writer, const Target& target, v1::Columns& columns)
      : writer_(writer),
        target_(target),
        index_(target.index()),
        sent_(writer.sent_[target.build().get()]),
        strings_(*columns.mutable_strings()),
        functions_(*columns.mutable_functions()) {
    // If the entry is not new, it is of a closed build that had this address.
    if (!sent_.build.expired()) return;
    sent_ = {.build = target.build(), .strings = {}, .files = {}, .functions = {}};
    writer.table_size_ += sizeof(Sent);
  }

  void WriteAddress(VirtualAddress address, Location location, v1::ModuleColumns& out) {
    uint32_t outermost = 0;
    index_.ForEachFrame(location, [&](uint32_t function, SourcePosition position) {
      outermost = FunctionNumber(function);
      out.add_frame_functions(outermost);
      out.add_frame_files(FileNumber(position.file()));
      out.add_frame_lines(position.line());
      out.add_frame_columns(position.column());
    });
    out.mutable_statuses()->push_back(static_cast<char>(target_.StatusOf(location)));
    out.add_function_offsets(index_.HasFrames(location)
                                 ? target_.OffsetFrom(writer_.function_starts_[outermost], address)
                                 : 0);
    out.add_frame_ends(out.frame_lines_size());
  }

 private:
  uint32_t FileNumber(uint32_t file) {
    const auto [entry, added] = sent_.files.try_emplace(file);
    if (added) entry->second = StringNumber(index_.FilePath(file));
    return entry->second;
  }

  uint32_t FunctionNumber(uint32_t function) {
    const auto [entry, added] = sent_.functions.try_emplace(function);
    if (added) entry->second = AddFunction(function);
    return entry->second;
  }

  uint32_t AddFunction(uint32_t function) {
    const index_format::Function record = index_.FunctionAt(function);
    const uint32_t linkage_name = StringNumber(index_.LinkageName(function));
    uint32_t name = 0;
    if (writer_.with_names_) {
      const absl::string_view display = index_.DisplayName(function);
      name = display.empty() ? linkage_name : StringNumber(display);
    }
    functions_.add_names(name);
    functions_.add_linkage_names(linkage_name);
    functions_.add_starts(record.start);
    functions_.add_sizes(record.size);
    functions_.add_declaration_lines(record.declaration_line);
    functions_.add_marks(record.marks & (index_format::kNearest | index_format::kFolded));
    writer_.table_size_ += kSizeOfEntry;
    writer_.function_starts_.push_back(record.start);
    return writer_.function_starts_.size() - 1;
  }

  // An index holds each string once, so its address identifies it.
  uint32_t StringNumber(absl::string_view text) {
    // Past the limit the reply is lost anyway.
    if (text.empty() || strings_.data().size() > kMaxMessageSize) return 0;
    const auto [entry, added] = sent_.strings.try_emplace(text.data(), writer_.string_count_);
    if (added) {
      strings_.mutable_data()->append(text.data(), text.size());
      strings_.add_ends(strings_.data().size());
      writer_.table_size_ += kSizeOfEntry + text.size();
      ++writer_.string_count_;
    }
    return entry->second;
  }

  ColumnWriter& writer_;
  const Target& target_;
  const Index& index_;
  Sent& sent_;
  v1::StringColumns& strings_;
  v1::FunctionColumns& functions_;
};

void ColumnWriter::WriteGroup(const ModuleLookup::Group& group, v1::Columns& columns,
                              v1::ModuleColumns& out) {
  const int count = out.frame_ends_size() + group.addresses.size();
  if (!out.result().members().empty()) out.mutable_members()->Resize(count, group.member);
  if (group.target == nullptr) {
    out.mutable_statuses()->resize(count, static_cast<char>(group.failure));
    out.mutable_function_offsets()->Resize(count, 0);
    out.mutable_frame_ends()->Resize(count, out.frame_lines_size());
    return;
  }
  GroupWriter writer(*this, *group.target, columns);
  for (size_t i = 0; i < group.addresses.size(); ++i) {
    writer.WriteAddress(group.addresses[i], group.locations[i], out);
  }
}

absl::Status ColumnWriter::Write(std::span<const ModuleLookup> modules,
                                 const v1::SymbolizeOptions& options, v1::Columns& out) {
  const bool with_names = !options.linkage_names_only();
  if (string_count_ == 0 || table_size_ > kMaxTableSize || with_names != with_names_) {
    *this = {};
    with_names_ = with_names;
    out.set_reset_tables(true);
    out.mutable_strings()->add_ends(0);
    string_count_ = 1;
  }
  uint64_t frame_count = 0;
  for (const ModuleLookup& module : modules) {
    v1::ModuleColumns& answers = *out.add_modules();
    *answers.mutable_result() = module.result();
    if (!module.ok()) continue;
    answers.mutable_statuses()->reserve(module.address_count());
    for (auto* column : {answers.mutable_function_offsets(), answers.mutable_frame_ends(),
                         answers.mutable_frame_functions(), answers.mutable_frame_files(),
                         answers.mutable_frame_lines(), answers.mutable_frame_columns()}) {
      column->Reserve(module.address_count());
    }
    RETURN_IF_ERROR(module.ForEachGroup([&](const ModuleLookup::Group& group) {
      WriteGroup(group, out, answers);
      const uint64_t frames = frame_count + answers.frame_lines_size();
      const uint64_t size = frames * kSizeOfFrame + out.strings().data().size();
      return size > kMaxMessageSize ? ReplyTooLarge() : absl::OkStatus();
    }));
    frame_count += answers.frame_lines_size();
  }
  // The response wraps the columns in a tag and a length.
  return out.ByteSizeLong() + 5 > kMaxMessageSize ? ReplyTooLarge() : absl::OkStatus();
}

}  // namespace telesym
