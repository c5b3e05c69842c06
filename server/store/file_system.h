// The system calls that a directory store makes. A test overrides them to inject faults.
#pragma once

#include <sys/stat.h>

#include <string>
#include <vector>

#include "core/base/file.h"

namespace telesym {

// Thread-safe. Each call returns 0 or an errno value.
class FileSystem {
 public:
  static FileSystem& Real();

  virtual ~FileSystem() = default;

  // Opens a file or a folder for reading.
  virtual int Open(const std::string& path, File& file);
  // Fills in the XXXXXX that ends `path`, and opens the new file for reading and writing.
  virtual int Create(std::string& path, File& file);
  virtual int Copy(const File& from, const File& to);
  // Makes a file's bytes durable, or a folder's entries. Nothing else makes anything durable.
  virtual int Sync(const File& file);

  virtual int Link(const std::string& from, const std::string& to);
  virtual int Rename(const std::string& from, const std::string& to);
  virtual int Unlink(const std::string& path);
  virtual int MakeFolder(const std::string& path);
  virtual int RemoveFolder(const std::string& path);

  virtual int Stat(const std::string& path, struct stat& info);
  // Appends the folder's names in any order, with a slash after each that is a folder's.
  virtual int List(const std::string& path, std::vector<std::string>& names);
};

}  // namespace telesym
