#include "client/agent/testing/support.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <openssl/sha.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace telesym::agent_testing {
namespace {

constexpr uid_t kNobody = 65534;
constexpr int kRefused = 77;

void Require(bool condition, const std::string& what) {
  if (!condition) throw std::runtime_error(what + " failed: " + strerror(errno));
}

}  // namespace

std::string Fixture(const std::string& name) {
  return std::filesystem::canonical("client/agent/testing/" + name + ".elf");
}

std::string ReadFile(const std::string& path) {
  std::ifstream file(path);
  Require(file.good(), "opening " + path);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

void WriteFile(const std::string& path, const std::string& bytes) {
  unlink(path.c_str());
  std::ofstream(path) << bytes;
  Require(chmod(path.c_str(), 0755) == 0, "writing " + path);
}

std::string Hex(const void* bytes, size_t size) {
  std::string text;
  for (size_t i = 0; i < size; ++i) {
    char digits[3];
    snprintf(digits, sizeof digits, "%02x", static_cast<const uint8_t*>(bytes)[i]);
    text += digits;
  }
  return text;
}

uint64_t MarkerOffset(const std::string& path) { return ReadFile(path).find("<fixture marker>"); }

Segments LoadSegments(const std::string& path) {
  // NOLINTNEXTLINE(bugprone-command-processor): the path is a fixture's.
  FILE* listing = popen(("readelf --segments --wide '" + path + "'").c_str(), "r");
  Require(listing != nullptr, "popen");
  Segments segments;
  for (char line[1024]; fgets(line, sizeof line, listing) != nullptr;) {
    std::istringstream words(line);
    std::string type;
    uint64_t offset = 0, address = 0, physical = 0, size = 0;
    words >> type >> std::hex >> offset >> address >> physical >> size;
    if (type == "LOAD") segments.push_back({offset, address, size});
  }
  Require(pclose(listing) == 0 && !segments.empty(), "readelf");
  return segments;
}

std::string HeadTailLengthId(const std::string& path) {
  std::string file = ReadFile(path);
  size_t part = std::min<size_t>(file.size(), 4096);
  uint64_t length = htobe64(file.size());
  std::string input = file.substr(0, part) + file.substr(file.size() - part);
  input.append(reinterpret_cast<const char*>(&length), sizeof length);
  uint8_t digest[SHA256_DIGEST_LENGTH];
  SHA256(reinterpret_cast<const uint8_t*>(input.data()), input.size(), digest);
  return "htl:" + Hex(digest, 16);
}

std::string IdOrReason(const Batch& batch, size_t index) {
  const telesym_module* module = telesym_batch_module(batch.get(), index);
  if (module != nullptr) return telesym_module_id(module);
  return telesym_reason_name(telesym_batch_reason(batch.get(), index));
}

void ExpectMarkerOf(const Batch& batch, const std::string& fixture, const std::string& id) {
  SCOPED_TRACE(fixture);
  ASSERT_EQ(IdOrReason(batch), id);
  EXPECT_EQ(telesym_batch_file_offset(batch.get(), 0), MarkerOffset(Fixture(fixture)));
  const telesym_module* module = telesym_batch_module(batch.get(), 0);
  Segments segments;
  for (size_t i = 0; i < telesym_module_segment_count(module); ++i) {
    const telesym_segment* segment = telesym_module_segment(module, i);
    segments.push_back({segment->file_offset, segment->virtual_address, segment->file_size});
  }
  EXPECT_EQ(segments, LoadSegments(Fixture(fixture)));
}

Child::Child(const std::vector<std::string>& arguments, const std::function<bool()>& prepare) {
  std::vector<char*> argv(arguments.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) argv[i] = const_cast<char*>(arguments[i].c_str());
  int input[2];
  int output[2];
  Require(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0, "pipe");
  pid_ = fork();
  Require(pid_ >= 0, "fork");
  if (pid_ == 0) {
    dup2(input[0], STDIN_FILENO);
    dup2(output[1], STDOUT_FILENO);
    if (!prepare || prepare()) execv(argv[0], argv.data());
    _exit(kRefused);
  }
  close(input[0]);
  close(output[1]);
  input_ = input[1];
  bool started = read(output[0], &marker_, sizeof marker_) > 0;
  close(output[0]);
  if (started) return;
  siginfo_t end = {};
  waitid(P_PID, pid_, &end, WEXITED | WNOWAIT);
  refused_ = end.si_status == kRefused;
  Require(refused_, "starting " + arguments[0]);
}

void Child::Exit() {
  if (input_ >= 0) close(input_);
  input_ = -1;
  siginfo_t end;
  waitid(P_PID, pid_, &end, WEXITED | WNOWAIT);
}

Child::~Child() {
  Exit();
  waitpid(pid_, nullptr, 0);
}

Library::Library(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_NOW)) {
  if (handle_ == nullptr) throw std::runtime_error(dlerror());
}

Library::~Library() { dlclose(handle_); }

uint64_t Library::marker() const { return Address(dlsym(handle_, "marker")); }

Mapped::Mapped(const std::string& path, size_t size, off_t offset) : size_(size) {
  int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  Require(fd >= 0, "opening " + path);
  data_ = static_cast<char*>(mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, offset));
  close(fd);
  Require(data_ != MAP_FAILED, "mapping " + path);
}

Mapped::Mapped(size_t size, int flags) : size_(size) {
  data_ = static_cast<char*>(mmap(nullptr, size, PROT_READ, flags | MAP_ANONYMOUS, -1, 0));
  Require(data_ != MAP_FAILED, "mmap");
}

Mapped::~Mapped() { munmap(data_, size_); }

bool BecomeNobody() {
  return getuid() != 0 ||
         (setresgid(kNobody, kNobody, kNobody) == 0 && setresuid(kNobody, kNobody, kNobody) == 0);
}

Unprivileged::Unprivileged() : was_root_(geteuid() == 0) {
  if (was_root_) Require(setegid(kNobody) == 0 && seteuid(kNobody) == 0, "leaving root");
}

Unprivileged::~Unprivileged() {
  if (was_root_ && (seteuid(0) != 0 || setegid(0) != 0)) abort();
}

bool Unprivileged::Possible() {
  return !Child({Fixture("pie")}, [] {
            // The fixture's folder may be closed to other users, so change only the saved IDs.
            return geteuid() != 0 ||
                   (setresgid(-1, -1, kNobody) == 0 && setresuid(-1, -1, kNobody) == 0);
          }).refused();
}

AgentTest::AgentTest() {
  // Not TEST_TMPDIR, whose parents other users may not enter.
  char name[] = "/tmp/telesym-agent-XXXXXX";
  Require(mkdtemp(name) != nullptr && chmod(name, 0755) == 0, "mkdtemp");
  folder_ = std::filesystem::canonical(name);
}

AgentTest::~AgentTest() { std::filesystem::remove_all(folder_); }

Batch AgentTest::Normalize(pid_t pid, const std::vector<uint64_t>& addresses,
                           telesym_address_role role) const {
  telesym_batch* batch = nullptr;
  telesym_error error =
      telesym_normalize(pid, addresses.data(), addresses.size(), role, GetParam(), &batch);
  if (error != TELESYM_OK) throw std::runtime_error(telesym_error_message(error));
  return {batch, telesym_batch_free};
}

telesym_error AgentTest::ErrorOf(pid_t pid, uint64_t address) const {
  telesym_batch* batch = nullptr;
  telesym_error error = telesym_normalize(pid, &address, 1, TELESYM_ROLE_EXACT, GetParam(), &batch);
  EXPECT_EQ(batch != nullptr, error == TELESYM_OK);
  telesym_batch_free(batch);
  return error;
}

std::string AgentTest::Install(const std::string& fixture, const std::string& name) const {
  std::string path = folder_ + "/" + name;
  WriteFile(path, ReadFile(Fixture(fixture)));
  return path;
}

}  // namespace telesym::agent_testing
