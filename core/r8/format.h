// The records of a compiled R8 or ProGuard mapping: a Header, then each table in turn, unpadded.
//
//   app.Main -> a:                      Class "a", Source "app.Main"
//     1:2:void app.Util.f():7:8 -> b      Method "b", Chain 1..2, Position app.Util.f 7..8
//     1:2:void run():30 -> b                                      Position app.Main.run 30..30
#pragma once

#include <array>
#include <cstdint>

namespace telesym::r8::format {

inline constexpr std::array<char, 8> kMagic = {'T', 'S', 'Y', 'M', 'R', '8', 0, 1};

enum Table {
  kClasses,    // Class, by obfuscated name.
  kSources,    // Source.
  kMethods,    // Method; a class's are ordered by name.
  kChains,     // Chain; a method's are in the mapping's order.
  kPositions,  // Position; a chain's are innermost first.
  kRules,      // Rule.
  kStrings,    // char.
  kTableCount,
};

struct Header {
  std::array<char, 8> magic;
  std::array<uint32_t, kTableCount> counts;
};

// The compiler leaves out what passes these limits, and the reader does not follow it. They bound
// the work for one frame.
inline constexpr uint32_t kMaxNameSize = 4096;
inline constexpr uint32_t kMaxChainsOfMethod = 1 << 17;
inline constexpr uint32_t kMaxChainDepth = 512;
inline constexpr uint32_t kMaxRulesOfChain = 512;

// A Java int.
inline constexpr uint32_t kMaxLine = INT32_MAX;

// A run of another table's records. A string is a run of kStrings.
struct Run {
  uint32_t first = 0;
  uint32_t count = 0;
};

// Both ends are included. The default is an absent range, which contains nothing.
struct LineRange {
  uint32_t first = 1;
  uint32_t last = 0;

  bool present() const { return first <= last; }
  bool Contains(uint32_t line) const { return first <= line && line <= last; }
  uint64_t size() const { return present() ? uint64_t{last} - first + 1 : 0; }
  bool operator==(const LineRange&) const = default;
};

struct Class {
  Run name;
  uint32_t source;
  Run methods;
};

// A class as it was written.
struct Source {
  Run name;
  Run file;  // Empty if the mapping does not say.
};

// All the overloads that share an obfuscated name.
struct Method {
  Run name;
  Run chains;
};

enum ChainFlag : uint32_t {
  kStartsOverload = 1,
  kSynthesized = 2,  // The outermost position is the compiler's own, and is not shown.
  kOutline = 4,      // The code was moved here from its callers, which know its lines.
};

// What a range of obfuscated lines stands for.
struct Chain {
  LineRange lines;
  Run positions;
  Run rules;
  uint32_t flags;
};

struct Position {
  uint32_t source;
  Run method;
  LineRange lines;  // Absent if they equal the obfuscated ones.
};

enum class RuleKind : uint32_t {
  kOutlineCall,        // Line `outline_line` of the outline just called is this method's `value`.
  kRemoveInnerFrames,  // Drops `value` positions, if `thrown` is empty or names the exception.
};

struct Rule {
  RuleKind kind;
  uint32_t value;
  uint32_t outline_line;
  Run thrown;
};

}  // namespace telesym::r8::format
