#include "core/gsym/encoder.h"

#include "core/gsym/format.h"

namespace telesym::gsym {
namespace {

// The line steps that one byte can hold, beside an address step of up to 16.
constexpr int64_t kMinLineStep = -4;
constexpr int64_t kMaxLineStep = 10;

void AppendUleb(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

void AppendSleb(int64_t value, std::string& out) {
  for (; value < -0x40 || value >= 0x40; value >>= 7) {
    out.push_back(static_cast<char>(value | 0x80));
  }
  out.push_back(static_cast<char>(value & 0x7f));
}

std::string EncodeLines(const std::vector<FunctionRecord::Line>& lines) {
  std::string out;
  FunctionRecord::Line last = {.offset = 0, .file = 1, .line = lines[0].line};
  AppendSleb(kMinLineStep, out);
  AppendSleb(kMaxLineStep, out);
  AppendUleb(last.line, out);
  for (const FunctionRecord::Line& row : lines) {
    if (row.file != last.file) {
      out.push_back(kSetFile);
      AppendUleb(row.file, out);
    }
    int64_t line_step = int64_t{row.line} - last.line;
    const int64_t address_step = row.offset - last.offset;
    const auto special = [&] {
      return kFirstSpecial + (line_step - kMinLineStep) +
             address_step * (kMaxLineStep - kMinLineStep + 1);
    };
    if (line_step != 0 &&
        (line_step < kMinLineStep || line_step > kMaxLineStep || special() > 0xff)) {
      out.push_back(kAdvanceLine);
      AppendSleb(line_step, out);
      line_step = 0;
    }
    if (special() <= 0xff) {
      out.push_back(static_cast<char>(special()));
    } else {
      out.push_back(kAdvanceAddress);
      AppendUleb(address_step, out);
    }
    last = row;
  }
  out.push_back(kEndSequence);
  return out;
}

void AppendCall(const FunctionRecord& function, uint32_t number, uint32_t base, std::string& out) {
  const FunctionRecord::Call& call = function.calls[number];
  AppendUleb(call.ranges.size(), out);
  for (const FunctionRecord::Range& range : call.ranges) {
    AppendUleb(range.start - base, out);
    AppendUleb(range.end - range.start, out);
  }
  out.push_back(call.callees.empty() ? 0 : 1);
  AppendFixed(call.name, 4, out);
  AppendUleb(call.file, out);
  AppendUleb(call.line, out);
  if (call.callees.empty()) return;
  for (const uint32_t callee : call.callees) {
    AppendCall(function, callee, call.ranges[0].start, out);
  }
  AppendUleb(0, out);
}

void AppendInfo(InfoType type, const std::string& data, std::string& out) {
  AppendFixed(type, 4, out);
  AppendFixed(data.size(), 4, out);
  out += data;
}

}  // namespace

void AppendFixed(uint64_t value, size_t size, std::string& out) {
  for (size_t i = 0; i < size; ++i) out.push_back(static_cast<char>(value >> 8 * i));
}

void AppendRecord(const FunctionRecord& function, std::string& out) {
  AppendFixed(function.size, 4, out);
  AppendFixed(function.calls[0].name, 4, out);
  if (!function.lines.empty()) AppendInfo(kLineTable, EncodeLines(function.lines), out);
  if (function.calls.size() > 1) {
    std::string calls;
    AppendCall(function, 0, 0, calls);
    AppendInfo(kInlineInfo, calls, out);
  }
  AppendInfo(kEndOfList, "", out);
}

}  // namespace telesym::gsym
