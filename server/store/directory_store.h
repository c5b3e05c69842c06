// An object store in a local directory: each key is a file.
#pragma once

#include <memory>
#include <string>

#include "server/store/file_system.h"
#include "server/store/object_store.h"

namespace telesym {

// Creates `root` if need be. Its file system must have hard links. `files` must outlive the store.
absl::StatusOr<std::unique_ptr<ObjectStore>> OpenDirectoryStore(
    const std::string& root, FileSystem& files = FileSystem::Real());

}  // namespace telesym
