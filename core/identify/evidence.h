// What is known of a module that has no ID: where its code ran, and what was printed about it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace telesym::identify {

// Evidence may repeat itself freely. These bound what is distinct in it.
inline constexpr size_t kMaxAddresses = 250'000;
inline constexpr size_t kMaxLinks = 500'000;
inline constexpr size_t kMaxCodeBytes = 1 << 20;
// The search for a load address tries each of these in each page of each candidate.
inline constexpr size_t kMaxAbsoluteAddresses = 1024;

enum class AddressKind : uint8_t {
  kFileOffset,  // In the ELF file, even if that lies in an APK.
  kVirtualAddress,
  // With no known load address, so perhaps in another module. It mixes with no other kind.
  kAbsoluteAddress,
};

enum class Role : uint8_t {
  // The instruction that was running: a leaf, or the frame that a signal interrupted.
  kExact,
  kReturnAddress,
  // Stepped back as Android's unwinder does: by 1 on x86, 4 on arm64, and 2 or 4 on ARM.
  kSteppedBack,
  // A return address less 1, or else as it was: pprof's producers differ.
  kProfileCaller,
};

struct Frame {
  uint64_t address = 0;  // As printed. On ARM, bit 0 does not matter.
  AddressKind kind = AddressKind::kFileOffset;
  Role role = Role::kReturnAddress;
  // The frame before it in the stack is the one that it called, with no other frame between.
  bool calls_previous = false;
  // A printed `symbol+N`, mangled or not. A symbol with no offset is no evidence.
  std::string symbol = {};
  std::optional<uint64_t> symbol_offset = {};
};

// The frames that lie in the module, innermost first.
using Stack = std::vector<Frame>;

// A copy of memory, in address order. What lies outside the module's code is ignored.
struct CodeBytes {
  uint64_t address = 0;
  AddressKind kind = AddressKind::kFileOffset;
  std::string bytes;
};

struct Evidence {
  std::vector<Stack> stacks;
  std::vector<CodeBytes> code = {};
  // `calls_previous` is a guess, as it is after a walk of frame pointers, which can skip frames. A
  // call to the wrong function then counts only if some candidate has none.
  bool links_in_doubt = false;
};

}  // namespace telesym::identify
