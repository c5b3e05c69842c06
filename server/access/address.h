// The addresses that the daemon listens on, and how their traffic is protected.
#pragma once

#include <sys/socket.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/file.h"

namespace telesym {

struct Listeners {
  std::vector<File> sockets;  // They do not block.
  std::string address;        // With the real port.
};

struct ListenAddress {
  // Takes HOST:PORT, with an IPv6 host in brackets, and resolves the host.
  static absl::StatusOr<ListenAddress> Parse(const std::string& text);

  // Whether only this machine can reach it.
  bool IsLoopback() const;
  std::string WithPort(int real_port) const;
  // A name such as localhost may have several addresses, and the machine only some of them.
  absl::StatusOr<Listeners> Listen() const;

  std::string host;  // As written.
  int port = 0;      // 0 asks for a free one.
  std::vector<sockaddr_storage> resolved;
};

socklen_t SizeOf(const sockaddr& address);

// The contents of PEM files. There is no TLS if `certificate` is empty.
struct Tls {
  // Each path may be empty.
  static absl::StatusOr<Tls> Read(const std::string& certificate, const std::string& key,
                                  const std::string& client_ca);

  std::string certificate;
  std::string key;
  // If set, every client must have a certificate that this authority signed.
  std::string client_ca;
};

}  // namespace telesym
