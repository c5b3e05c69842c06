// Random programs whose functions and symbols overlap: their index against a search through them
// all, and again after a round trip through Gsym.

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/gsym/reader.h"
#include "core/gsym/writer.h"

namespace telesym::gsym {
namespace {

constexpr uint32_t kSeeds = 100;

Index Finish(IndexBuilder& builder) {
  const File file = File::InMemory().value();
  EXPECT_EQ(builder.Finish(file), absl::OkStatus());
  return Index::Open(file).value();
}

std::string Frame(absl::string_view name, absl::string_view file, uint32_t line) {
  return absl::StrCat(name, "@", file, ":", line, " ");
}

std::string FramesAt(const Index& index, uint64_t address) {
  const VirtualAddress typed{address};
  Location location;
  index.Lookup({&typed, 1}, {&location, 1});
  std::string text;
  index.ForEachFrame(location, [&](uint32_t function, SourcePosition position) {
    text += Frame(index.LinkageName(function), index.FilePath(position.file()), position.line());
  });
  return text;
}

class Program {
 public:
  explicit Program(uint32_t seed) : random_(seed) {
    // The spread decides the width of Gsym's address table, from 1 byte to 8.
    constexpr uint64_t kSpreads[] = {200, 5000, 400'000, uint64_t{1} << 40};
    const uint64_t spread = kSpreads[seed % std::size(kSpreads)];
    const uint64_t base = seed % 3 == 0 ? 0xffff800000000000 : Below(2) << 20;
    std::set<uint64_t> starts;
    for (int i = 0; i < 60; ++i) {
      const uint64_t start = base + Below(spread);
      if (!starts.insert(start).second) continue;
      Add(static_cast<Layer>(Below(3)), {start, start + 1 + Below(uint64_t{1} << Below(16))});
    }
  }

  Index Build() { return Finish(builder_); }

  // Both sides of every boundary.
  std::vector<uint64_t> Probes() const {
    std::vector<uint64_t> probes;
    for (const Piece& piece : pieces_) {
      probes.insert(probes.end(), {piece.range.end - 1, piece.range.end});
      for (const auto& [address, frames] : piece.rows) {
        probes.insert(probes.end(), {address - 1, address});
      }
    }
    return probes;
  }

  // The highest layer answers, and within it the piece that starts last.
  std::string Expected(uint64_t address) const {
    const auto rank = [](const Piece& piece) { return std::pair(piece.layer, piece.range.start); };
    const Piece* best = nullptr;
    for (const Piece& piece : pieces_) {
      if (!piece.range.Contains(address)) continue;
      if (best == nullptr || rank(piece) > rank(*best)) best = &piece;
    }
    return best == nullptr ? "" : std::prev(best->rows.upper_bound(address))->second;
  }

 private:
  enum Layer { kNearestSymbol, kSizedSymbol, kFunction };
  struct Piece {
    Layer layer;
    AddressRange range;
    std::map<uint64_t, std::string> rows = {};
  };
  struct Scope {
    uint32_t number;
    std::string name;
    std::string callers;
  };

  uint64_t Below(uint64_t limit) { return random_() % limit; }

  std::pair<SourcePosition, std::string> Somewhere(const Scope& scope) {
    constexpr const char* kFiles[] = {"",         "a.c",  "/a.c",       "/src/a.c",
                                      "src//b.h", "src/", "C:\\src/b.h"};
    const char* file = kFiles[Below(std::size(kFiles))];
    const uint32_t line = Below(uint64_t{1} << Below(27));
    return {{builder_.AddFile(file), line, 0}, Frame(scope.name, file, line) + scope.callers};
  }

  void Add(Layer layer, AddressRange range) {
    Piece& piece = pieces_.emplace_back(Piece{layer, range});
    std::string name = absl::StrCat("f", Below(20));
    if (layer != kFunction) {
      builder_.AddSymbol({name, range, layer == kNearestSymbol});
      piece.rows[range.start] = Frame(name, "", 0);
      return;
    }
    std::vector<Scope> scopes = {
        {builder_.BeginFunction(builder_.AddName(name, "", 0), range).value(), name, ""}};
    const uint64_t max_step = 1 + range.size() / (1 + Below(20));
    for (uint64_t address = range.start; address < range.end; address += 1 + Below(max_step)) {
      while (Below(2) == 0) {
        const Scope caller = Below(2) == 0 ? scopes.back() : scopes[Below(scopes.size())];
        const auto [call, frames] = Somewhere(caller);
        name = absl::StrCat("f", Below(20));
        scopes.push_back(
            {builder_.AddInlinedScope(builder_.AddName(name, "", 0), caller.number, call), name,
             frames});
      }
      const Scope& scope = scopes[Below(scopes.size())];
      const auto [position, frames] = Somewhere(scope);
      builder_.AddRow(address, scope.number, position);
      piece.rows[address] = frames;
    }
  }

  std::mt19937_64 random_;
  IndexBuilder builder_;
  std::vector<Piece> pieces_;
};

void ExpectAnswersOf(const Program& program, const Index& index) {
  for (const uint64_t address : program.Probes()) {
    ASSERT_EQ(FramesAt(index, address), program.Expected(address)) << "at " << address;
  }
}

TEST(Properties, AnIndexOfOverlappingCodeAgreesWithALinearSearch) {
  for (uint32_t seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    Program program(seed);
    ExpectAnswersOf(program, program.Build());
  }
}

TEST(Properties, ExportAndImportKeepEveryFrame) {
  for (uint32_t seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    Program program(seed);
    const std::string exported = Write(program.Build(), "uuid").value();
    IndexBuilder builder;
    EXPECT_TRUE(AddFunctions(GsymFile::Open(AsBytes(exported)).value(), false, builder).empty());
    ExpectAnswersOf(program, Finish(builder));
  }
}

}  // namespace
}  // namespace telesym::gsym
