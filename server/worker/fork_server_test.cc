// The test program is its own fork server.

#include "server/worker/fork_server.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"

namespace telesym {
namespace {

constexpr char kServerFlag[] = "--serve";

// Each copy writes every descriptor's number to it, and ends with their count modulo 256.
int Serve() {
  ServeForks();
  int fd = 0;
  for (; fcntl(fd, F_GETFD) >= 0; ++fd) dprintf(fd, "%d", fd);
  _exit(fd);
}

TEST(ForkServerTest, ACopyHasExactlyItsDescriptorsInOrder) {
  ForkServer server({"/proc/self/exe", kServerFlag});
  for (const int count : {1, 3, 253, 254, 600}) {
    std::vector<File> files;
    std::vector<int> fds(count);
    for (int& fd : fds) fd = files.emplace_back(File::InMemory().value()).fd();
    const pid_t copy = server.Fork(fds).value();
    int status = 0;
    ASSERT_EQ(waitpid(copy, &status, 0), copy);
    EXPECT_EQ(status, W_EXITCODE(count % 256, 0));
    for (int i = 0; i < count; ++i) EXPECT_EQ(files[i].Read(0, 10).value(), absl::StrCat(i));
  }
}

TEST(ForkServerTest, AServerThatDoesNotStartIsTheMachinesFault) {
  for (const char* program : {"/nonexistent", "/bin/true"}) {
    ForkServer server({program});
    EXPECT_EQ(server.Fork(std::array{STDERR_FILENO}).status().code(),
              absl::StatusCode::kUnavailable);
  }
}

}  // namespace
}  // namespace telesym

int main(int argc, char** argv) {
  if (argc == 2 && argv[1] == std::string(telesym::kServerFlag)) return telesym::Serve();
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
