#include "core/gsym/decoder.h"

#include <algorithm>
#include <limits>
#include <tuple>

#include "core/gsym/format.h"
#include "core/index/format.h"
#include "core/index/overlay.h"

namespace telesym::gsym {
namespace {

bool DecodeLines(const GsymFile& file, Bytes table, uint64_t start, std::vector<Body::Line>& out) {
  ByteReader reader(table);
  const int64_t min_step = reader.Sleb();
  const int64_t max_step = reader.Sleb();
  const uint64_t steps = static_cast<uint64_t>(max_step) - static_cast<uint64_t>(min_step) + 1;
  Body::Line row = {start, 1, static_cast<uint32_t>(reader.Uleb())};
  for (uint8_t opcode = reader.U8(); opcode != kEndSequence; opcode = reader.U8()) {
    uint64_t advance = 0;
    if (opcode == kSetFile) {
      row.file = std::min<uint64_t>(reader.Uleb(), file.file_count());
      continue;
    }
    if (opcode == kAdvanceLine) {
      row.line += static_cast<uint32_t>(reader.Sleb());
      continue;
    }
    if (opcode == kAdvanceAddress) {
      advance = reader.Uleb();
    } else {
      if (max_step < min_step || steps == 0) return false;
      const uint64_t special = opcode - kFirstSpecial;
      row.line += static_cast<uint64_t>(min_step) + special % steps;
      advance = special / steps;
    }
    if (row.address + advance < row.address || row.file >= file.file_count()) return false;
    row.address += advance;
    out.push_back(row);
  }
  return reader.ok();
}

class CallDecoder {
 public:
  CallDecoder(const GsymFile& file, Bytes info, AddressRange function, Body& body)
      : file_(file), reader_(info, file.order()), function_(function), body_(body) {}

  bool Decode() {
    if (!reader_.AtEnd()) DecodeCall(nullptr, 0, function_.start, 0);
    if (!reader_.ok()) return false;
    if (body_.calls.empty()) body_.calls.push_back({});
    pieces_.push_back({function_, 0, std::numeric_limits<uint32_t>::max()});
    const auto worse = [](const Piece& a, const Piece& b) {
      return std::tie(a.rank, a.range.start) > std::tie(b.rank, b.range.start);
    };
    Overlay(std::span(pieces_), worse, [&](AddressRange range, const Piece& best) {
      body_.stretches.push_back({range, best.call});
    });
    return true;
  }

 private:
  struct Piece {
    AddressRange range;
    uint32_t call;
    // The lowest wins: as in LLVM's lookup, a callee over its caller and a call over later ones.
    uint32_t rank;
  };

  // Returns false at the end of a list of callees, and at damage, which fails the reader.
  bool DecodeCall(const AddressSet* caller_code, uint32_t caller, uint64_t base, int depth) {
    std::vector<AddressRange> ranges;
    for (uint64_t count = reader_.Uleb(); count > 0 && reader_.ok(); --count) {
      const uint64_t start = base + reader_.Uleb();
      const AddressRange range = {start, start + reader_.Uleb()};
      const bool strays =
          caller_code != nullptr && range.size() != 0 && !caller_code->Covers(range);
      if (start < base || range.end < start || strays) reader_.Fail();
      ranges.push_back(range);
    }
    if (ranges.empty()) return false;
    const bool has_callees = reader_.U8() != 0;
    const uint32_t name = reader_.U32();
    const uint64_t call_file = reader_.Uleb();
    const auto call_line = static_cast<uint32_t>(reader_.Uleb());
    if (name >= file_.strings().size() || call_file >= file_.file_count() ||
        depth == kMaxInlineDepth) {
      reader_.Fail();
    }
    if (!reader_.ok()) return false;

    const auto number = static_cast<uint32_t>(body_.calls.size());
    body_.calls.push_back({caller, name, static_cast<uint32_t>(call_file), call_line});
    const uint64_t first = ranges[0].start;
    const AddressSet code(std::move(ranges));
    for (bool more = has_callees; more;) more = DecodeCall(&code, number, first, depth + 1);
    for (AddressRange range : code.ranges()) {
      range = {std::max(range.start, function_.start), std::min(range.end, function_.end)};
      if (range.start < range.end) pieces_.push_back({range, number, finished_});
    }
    ++finished_;
    return true;
  }

  const GsymFile& file_;
  ByteReader reader_;
  AddressRange function_;
  Body& body_;
  std::vector<Piece> pieces_;
  uint32_t finished_ = 0;
};

}  // namespace

std::optional<Body> DecodeBody(const GsymFile& file, const Record& record, AddressRange range) {
  Body body;
  if (!record.line_table.empty() &&
      !DecodeLines(file, record.line_table, range.start, body.lines)) {
    return std::nullopt;
  }
  if (!CallDecoder(file, record.inline_info, range, body).Decode()) return std::nullopt;
  return body;
}

}  // namespace telesym::gsym
