// The DWARF sections that symbolization needs, already inflated.
#pragma once

#include <array>
#include <bit>
#include <utility>

#include "core/base/byte_reader.h"

namespace telesym::dwarf {

// A .debug_info of which only a window can be read, which moves from its start to its end.
class InfoStream {
 public:
  virtual ~InfoStream() = default;
  // Lets the bytes before `end` be read, as far as there are any. False if that fails.
  virtual bool Reach(uint64_t end) = 0;
  // The bytes before `end` are done with. It may be called at the same time as Reach.
  virtual void Leave(uint64_t end) = 0;
};

// A section that the file lacks is empty.
struct Sections {
  Bytes info;
  Bytes abbrev;
  Bytes line;
  Bytes str;
  Bytes line_str;
  Bytes str_offsets;
  Bytes addr;
  Bytes ranges;
  Bytes rnglists;
  std::endian order = std::endian::little;
  // They are the .dwo sections of split DWARF.
  bool is_split = false;
  // What must be taken from the addresses in them.
  uint64_t address_bias = 0;
  // Null if all of `info` can be read. Otherwise references between units lead nowhere.
  InfoStream* info_stream = nullptr;

  ByteReader ReaderAt(Bytes section, uint64_t offset) const {
    ByteReader reader(section, order);
    reader.Seek(offset);
    return reader;
  }
};

// Each section by its name after ".debug_".
inline constexpr auto kSectionNames = std::to_array<std::pair<const char*, Bytes Sections::*>>({
    {"info", &Sections::info},
    {"abbrev", &Sections::abbrev},
    {"line", &Sections::line},
    {"str", &Sections::str},
    {"line_str", &Sections::line_str},
    {"str_offsets", &Sections::str_offsets},
    {"addr", &Sections::addr},
    {"ranges", &Sections::ranges},
    {"rnglists", &Sections::rnglists},
});

}  // namespace telesym::dwarf
