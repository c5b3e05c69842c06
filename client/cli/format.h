// Values as the commands show them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "telesym/v1/artifacts.pb.h"
#include "telesym/v1/module.pb.h"
#include "telesym/v1/symbolizer.pb.h"

namespace telesym::cli {

// "0x1139".
std::string Hex(uint64_t value);

// "512 B", "1.5 MiB".
std::string ByteSize(uint64_t bytes);

// "1 file", "2 files".
std::string Count(size_t count, absl::string_view noun);

inline const char* YesNo(bool value) { return value ? "yes" : "no"; }

// A value's name without its prefix, such as "NOT_FOUND"; "UNKNOWN_9" if it is from a later API.
std::string Name(v1::ModuleStatus status);
std::string Name(v1::AddressStatus status);
std::string Name(v1::LayoutSource source);
std::string Name(v1::SymbolSource source);

// "a dwz file", "3 .dwo files or a .dwp", "its debug file".
std::string Name(const v1::MissingSupplements& missing);

// For a table: the last parts of the first few files' names, and how many more there are.
std::string FileNames(const v1::Build& build);

// False for a supplement, an APK and a mapping, of which it makes no sense to ask whether they have
// lines.
bool HasOwnCode(const v1::Build& build);
bool IsMapping(const v1::Build& build);
bool IsDex(const v1::Build& build);

// For a table: the build's architecture, "dex" or "-".
std::string ArchitectureCell(const v1::Build& build);

// Lines of aligned columns. Cells may hold any bytes. Only the last column may be other than ASCII
// without spoiling the alignment.
using Row = std::vector<std::string>;
std::string Table(std::vector<Row> rows);

}  // namespace telesym::cli
