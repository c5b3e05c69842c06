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

class ColumnWriter::ModuleWriter {
 public:
  ModuleWriter(ColumnWriter& writer, const ModuleLookup& module, v1::Columns& columns)
      : writer_(writer),
        module_(module),
        index_(module.build()->index),
        sent_(writer.sent_[module.build().get()]),
        strings_(*columns.mutable_strings()),
        functions_(*columns.mutable_functions()) {
    // Another build may have had this address.
    if (sent_.build.expired())
      sent_ = {.build = module.build(), .strings = {}, .files = {}, .functions = {}};
  }

  // Counts the frames that it writes in `frame_count`.
  absl::Status Write(v1::ModuleColumns& out, uint64_t& frame_count) {
    const int count = module_.address_count();
    out.mutable_statuses()->reserve(count);
    for (auto* column :
         {out.mutable_function_offsets(), out.mutable_frame_ends(), out.mutable_frame_functions(),
          out.mutable_frame_files(), out.mutable_frame_lines(), out.mutable_frame_columns()}) {
      column->Reserve(count);
    }
    return module_.ForEachGroup([&](const ModuleLookup::Group& group) {
      const int before = out.frame_lines_size();
      for (size_t i = 0; i < group.addresses.size(); ++i) {
        WriteAddress(group.addresses[i], group.locations[i], out);
      }
      frame_count += out.frame_lines_size() - before;
      const uint64_t size = frame_count * kSizeOfFrame + strings_.data().size();
      return size > kMaxMessageSize ? ReplyTooLarge() : absl::OkStatus();
    });
  }

 private:
  void WriteAddress(VirtualAddress address, Location location, v1::ModuleColumns& out) {
    uint32_t outermost = 0;
    index_.ForEachFrame(location, [&](uint32_t function, SourcePosition position) {
      outermost = FunctionNumber(function);
      out.add_frame_functions(outermost);
      out.add_frame_files(FileNumber(position.file()));
      out.add_frame_lines(position.line());
      out.add_frame_columns(position.column());
    });
    out.mutable_statuses()->push_back(static_cast<char>(module_.StatusOf(location)));
    out.add_function_offsets(index_.HasFrames(location)
                                 ? module_.OffsetFrom(writer_.function_starts_[outermost], address)
                                 : 0);
    out.add_frame_ends(out.frame_lines_size());
  }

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
    functions_.add_marks(record.marks);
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
  const ModuleLookup& module_;
  const Index& index_;
  Sent& sent_;
  v1::StringColumns& strings_;
  v1::FunctionColumns& functions_;
};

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
    table_size_ += sent_.contains(module.build().get()) ? 0 : sizeof(Sent);
    RETURN_IF_ERROR(ModuleWriter(*this, module, out).Write(answers, frame_count));
  }
  // The response wraps the columns in a tag and a length.
  return out.ByteSizeLong() + 5 > kMaxMessageSize ? ReplyTooLarge() : absl::OkStatus();
}

}  // namespace telesym
