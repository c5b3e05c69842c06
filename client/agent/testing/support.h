// Real processes, libraries and files for the agent's tests, and independent answers about them.

#ifndef CLIENT_AGENT_TESTING_SUPPORT_H_
#define CLIENT_AGENT_TESTING_SUPPORT_H_

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "client/agent/telesym_agent.h"

namespace telesym::agent_testing {

using Batch = std::unique_ptr<telesym_batch, void (*)(telesym_batch*)>;

// p_offset, p_vaddr and p_filesz of each PT_LOAD.
using Segments = std::vector<std::vector<uint64_t>>;

inline constexpr char kPieId[] = "00112233445566778899aabbccddeeff00112233";

std::string Fixture(const std::string& name);
std::string ReadFile(const std::string& path);
void WriteFile(const std::string& path, const std::string& bytes);
std::string Hex(const void* bytes, size_t size);

// Found by searching the file.
uint64_t MarkerOffset(const std::string& path);
// By readelf.
Segments LoadSegments(const std::string& path);
// By OpenSSL.
std::string HeadTailLengthId(const std::string& path);

inline uint64_t Address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// The module's ID, or else the name of the reason.
std::string IdOrReason(const Batch& batch, size_t index = 0);

// Checks the first address: its ID, and that its offset and segments are the fixture's.
void ExpectMarkerOf(const Batch& batch, const std::string& fixture, const std::string& id);

// A fixture program, running until this is destroyed.
class Child {
 public:
  // `prepare` runs between fork and exec, and returns false if the machine refuses it.
  explicit Child(const std::vector<std::string>& arguments,
                 const std::function<bool()>& prepare = nullptr);
  Child(const Child&) = delete;
  ~Child();

  // Whether `prepare` or exec failed.
  bool refused() const { return refused_; }
  pid_t pid() const { return pid_; }
  uint64_t marker() const { return marker_; }
  // Leaves a zombie.
  void Exit();

 private:
  pid_t pid_;
  int input_;
  bool refused_ = false;
  uint64_t marker_ = 0;
};

// A fixture library, loaded into this process.
class Library {
 public:
  explicit Library(const std::string& path);
  Library(const Library&) = delete;
  ~Library();
  uint64_t marker() const;

 private:
  void* handle_;
};

// Part of a file, or anonymous memory, mapped into this process.
class Mapped {
 public:
  Mapped(const std::string& path, size_t size, off_t offset = 0);
  Mapped(size_t size, int flags);
  Mapped(const Mapped&) = delete;
  ~Mapped();
  char* data() const { return data_; }
  uint64_t start() const { return Address(data_); }

 private:
  char* data_;
  size_t size_;
};

// For Child: leaves root for good.
bool BecomeNobody();

// While this lives, a test run by root acts as the user of BecomeNobody, with no capabilities.
class Unprivileged {
 public:
  Unprivileged();
  Unprivileged(const Unprivileged&) = delete;
  ~Unprivileged();
  static bool Possible();

 private:
  bool was_root_;
};

// The parameter is telesym_normalize's flags.
class AgentTest : public testing::TestWithParam<uint32_t> {
 protected:
  AgentTest();
  ~AgentTest() override;

  // Throws if the call fails.
  Batch Normalize(pid_t pid, const std::vector<uint64_t>& addresses,
                  telesym_address_role role = TELESYM_ROLE_EXACT) const;
  telesym_error ErrorOf(pid_t pid, uint64_t address) const;

  // Copies a fixture into `folder_`, replacing any file of that name as a package manager would.
  std::string Install(const std::string& fixture, const std::string& name) const;

  // Any user may read it.
  std::string folder_;
};

#define TEST_BOTH_INTERFACES(suite)                                               \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(0u, TELESYM_FORCE_MAPS_TEXT), \
                           [](const auto& info) { return info.param ? "Text" : "Query"; })

}  // namespace telesym::agent_testing

#endif  // CLIENT_AGENT_TESTING_SUPPORT_H_
