// Finds builds by the name of their module, for frames that have no ID.
#pragma once

#include <string>
#include <vector>

#include "server/catalog/catalog.h"

namespace telesym {

// What a path comes to: its last part, less any suffix of a symbol file. It is "libx.so" for
// `app.apk!/lib/x86/libx.so`, `libx.so.debug` and `libx.sym.so`.
std::string ModuleName(absl::string_view path);

// Those of the file's name and its soname. None unless it describes a native module.
std::vector<std::string> NamesOf(const FileRecord& file);

struct NamedBuilds {
  // Enough for the limit on candidates in each of several architectures.
  static constexpr size_t kMax = 4096;

  struct Build {
    ModuleId id;
    std::string architecture;  // Empty if none of its files says, or its record is damaged.
  };

  std::vector<Build> builds;
  bool complete = true;  // False if there are more than kMax.
};

// A binary with no build ID and its stripped copy or debug file are stored as builds of their own.
// Of those, this gives only the one that says most.
absl::StatusOr<NamedBuilds> FindNamed(const Catalog& catalog, const std::string& name);

}  // namespace telesym
