#include "server/worker/fork_server.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <future>
#include <memory>

#include "core/base/status_macros.h"
#include "server/worker/subprocess.h"

namespace telesym {
namespace {

// The kernel's SCM_MAX_FD.
constexpr size_t kMaxPerMessage = 253;
// A server that has stalled must not hold up every job, and the daemon's end, for good.
constexpr timeval kPatience = {.tv_sec = 30, .tv_usec = 0};

// Some of a worker's descriptors. The reply to the last is a pid_t, or an errno value negated.
struct Message {
  explicit Message(size_t count) { header.msg_controllen = CMSG_SPACE(count * sizeof(int)); }
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;

  bool last = false;
  iovec data = {&last, sizeof last};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxPerMessage * sizeof(int))> control = {};
  msghdr header = {nullptr, 0, &data, 1, control.data(), 0, 0};
};

// Sets errno if it fails.
bool SendDescriptors(const File& socket, std::span<const int> fds) {
  while (!fds.empty()) {
    const std::span part = fds.first(std::min(fds.size(), kMaxPerMessage));
    fds = fds.subspan(part.size());
    Message message(part.size());
    message.last = fds.empty();
    cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(part.size_bytes());
    std::memcpy(CMSG_DATA(rights), part.data(), part.size_bytes());
    if (TEMP_FAILURE_RETRY(sendmsg(socket.fd(), &message.header, MSG_NOSIGNAL)) < 0) return false;
  }
  return true;
}

// The worker, or an errno value negated. ECONNRESET is a server that ended with the job unread.
pid_t ReceiveWorker(const File& socket) {
  pid_t pid = -EPIPE;
  return TEMP_FAILURE_RETRY(recv(socket.fd(), &pid, sizeof pid, 0)) < 0 ? -errno : pid;
}

// In rising order, since each takes the lowest free number. It ends the process when the daemon has
// gone, or if a descriptor is lost.
std::vector<int> ReceiveDescriptors() {
  std::vector<int> fds;
  for (bool last = false; !last;) {
    Message message(kMaxPerMessage);
    if (TEMP_FAILURE_RETRY(recvmsg(STDIN_FILENO, &message.header, 0)) <= 0) _exit(0);
    const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
    if (rights == nullptr || (message.header.msg_flags & MSG_CTRUNC) != 0) _exit(1);
    const size_t count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    fds.resize(fds.size() + count);
    std::memcpy(&fds[fds.size() - count], CMSG_DATA(rights), count * sizeof(int));
    last = message.last;
  }
  return fds;
}

}  // namespace

absl::Status ForkServer::Start() {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return CannotStart();
  File ours(ends[0]);
  const File theirs(ends[1]);
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    if (setsockopt(ours.fd(), SOL_SOCKET, option, &kPatience, sizeof kPatience) != 0) {
      return CannotStart();
    }
  }
  const File null(open("/dev/null", O_WRONLY | O_CLOEXEC));
  const auto spawn = std::make_shared<std::packaged_task<absl::StatusOr<pid_t>()>>(
      [&] { return Spawn(command_, std::array{theirs.fd(), null.fd(), null.fd()}); });
  std::future<absl::StatusOr<pid_t>> spawned = spawn->get_future();
  parent_.Run([spawn] { (*spawn)(); });
  ASSIGN_OR_RETURN(pid_, spawned.get());
  socket_ = std::move(ours);
  return absl::OkStatus();
}

absl::StatusOr<pid_t> ForkServer::Fork(std::span<const int> fds) {
  const std::lock_guard lock(mutex_);
  while (true) {
    const bool fresh = pid_ == 0;
    if (fresh) RETURN_IF_ERROR(Start());
    const bool sent = SendDescriptors(socket_, fds);
    const pid_t worker = sent ? ReceiveWorker(socket_) : -errno;
    if (worker >= 0) return worker;
    StopLocked();
    // Once the job is read, a worker may have it, and a second would share its descriptors.
    if (fresh || (sent && worker != -ECONNRESET)) return CannotStart(-worker);
  }
}

void ForkServer::Stop() {
  const std::lock_guard lock(mutex_);
  StopLocked();
}

void ForkServer::StopLocked() {
  if (pid_ != 0) Kill(std::exchange(pid_, 0));
  socket_ = File(-1);
}

void ServeForks() {
  while (true) {
    const std::vector<int> fds = ReceiveDescriptors();
    // As fork(), but that the copy is the daemon's child, to wait for and to kill. With one thread
    // here, no lock is held that fork() would have seen to.
    const auto pid = static_cast<pid_t>(syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0));
    if (pid == 0) {
      // Each is above its target, so none is overwritten before its turn.
      int target = 0;
      for (const int fd : fds) {
        if (dup2(fd, target++) < 0) _exit(1);
      }
      return closefrom(target);
    }
    const pid_t reply = pid < 0 ? -errno : pid;
    for (const int fd : fds) close(fd);
    send(STDIN_FILENO, &reply, sizeof reply, MSG_NOSIGNAL);
  }
}

}  // namespace telesym
