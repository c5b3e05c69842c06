#include "core/crash/code_dump.h"

#include <iterator>
#include <string>
#include <variant>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/crash/fields.h"
#include "core/crash/pattern.h"

namespace telesym::crash {
namespace {

// debuggerd shows 256 bytes, from at most 47 before the pc.
constexpr int64_t kReach = 512;

// With memory tagging, the top byte of an address is its tag.
uint64_t Untagged(uint64_t address) { return address << 8 >> 8; }

// Loading keeps an address's place in its page. An interpreted frame may precede the pc's own.
bool IsFirstFrame(uint64_t pc, const Thread& thread) {
  const auto* first = std::get_if<NativeFrame>(&thread.frames.front().code);
  return first != nullptr && ((first->pc ^ pc) & 0xffe) == 0;
}

}  // namespace

bool IsPcRegister(absl::string_view name) {
  return absl::EqualsIgnoreCase(name, "pc") || absl::EqualsIgnoreCase(name, "eip") ||
         absl::EqualsIgnoreCase(name, "rip");
}

void AddCode(uint64_t pc, uint64_t address, absl::string_view bytes, Thread& thread) {
  const auto distance = static_cast<int64_t>(Untagged(address) - Untagged(pc));
  if (bytes.empty() || distance < -kReach || distance >= kReach) return;
  bytes = bytes.substr(0, kReach - distance);
  if (!thread.code.empty()) {
    CodeDump& last = thread.code.back();
    const int64_t end = last.distance + std::ssize(last.bytes);
    if (distance == end) last.bytes.append(bytes.data(), bytes.size());
    if (distance <= end) return;
  }
  thread.code.push_back({distance, std::string(bytes)});
}

bool CodeDumpReader::Read(absl::string_view message, Thread& thread) {
  static const Pattern kRegister(R"((?:^|\s)(pc|[er]ip) +([\da-f]{16}|[\da-f]{8})(?:\s|$))");
  // `code around` until Android 8.1. Later releases name the mapping.
  static const Pattern kBlock(R"(\b(?:memory near|code around) (\w+)(?: \(.*\))?:$)");
  if (message.empty()) return false;
  if (thread.frames.empty()) {
    if (const auto match = kRegister.Find(message)) {
      // Bit 0 of ARM's pc only selects Thumb mode.
      pc_ = *Hex((*match)[2]) & ~uint64_t{(*match)[1].size() == 2};
      digits_ = (*match)[2].size();
    }
    return false;
  }
  if (!pc_) return false;
  if (const auto block = kBlock.Find(message)) {
    in_block_ = IsPcRegister((*block)[1]) && IsFirstFrame(*pc_, thread);
    return false;
  }
  in_block_ = in_block_ && ReadRow(message, thread);
  return in_block_;
}

// An address, 16 bytes as little-endian words or dashes, then the same bytes as text.
bool CodeDumpReader::ReadRow(absl::string_view message, Thread& thread) const {
  static const Pattern kRow32(R"((?:^|\s)([\da-f]{8})((?: +[\da-f-]{8}){1,4})(?:\s|$))");
  static const Pattern kRow64(R"((?:^|\s)([\da-f]{16})((?: +[\da-f-]{16}){1,2})(?:\s|$))");
  const auto row = (digits_ == 8 ? kRow32 : kRow64).Find(message);
  if (!row) return false;
  const size_t size = digits_ / 2;
  uint64_t address = *Hex((*row)[1]);
  for (const absl::string_view text : absl::StrSplit((*row)[2], ' ', absl::SkipEmpty())) {
    if (const auto word = Hex(text)) {
      std::string bytes;
      for (size_t i = 0; i < size; ++i) bytes += static_cast<char>(*word >> 8 * i);
      AddCode(*pc_, address, bytes, thread);
    }
    address += size;
  }
  return true;
}

}  // namespace telesym::crash
