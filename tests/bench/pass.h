// What every side of the lookup benchmark does around its lookups. sides.py gives the protocol.
#pragma once

#include <cstdint>
#include <ctime>
#include <fstream>
#include <iostream>
#include <span>
#include <string>
#include <vector>

namespace telesym::bench {

using Addresses = std::span<const uint64_t>;

// What a pass has read.
struct Tally {
  // Takes each string's length and first byte, so that the string has to be reached.
  template <typename Text>
  void Frame(Text name, Text file, uint32_t line) {
    const auto weigh = [](Text text) {
      return text.empty() ? 0 : text.size() + static_cast<uint8_t>(text[0]);
    };
    ++frames;
    weight += weigh(name) + weigh(file) + line;
  }

  // `read` passes one address's frames to Frame.
  void Address(auto&& read) {
    const uint64_t before = frames;
    read();
    answered += frames > before;
  }

  uint64_t answered = 0;
  uint64_t frames = 0;
  uint64_t weight = 0;
};

inline int64_t Nanoseconds(clockid_t clock) {
  timespec time = {};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

// A side's addresses and clocks. Its age counts from when it has read the addresses.
class Passes {
 public:
  explicit Passes(const std::string& address_file) {
    std::ifstream list(address_file);
    for (uint64_t address = 0; list >> std::hex >> address;) addresses_.push_back(address);
    ResetAge();
  }

  void ResetAge() { born_ = Nanoseconds(CLOCK_MONOTONIC); }
  void AddCpuClock(clockid_t clock) { cpu_clocks_.push_back(clock); }

  // Waits to be asked for a pass. Empty if there are no more, or it is not for addresses of ours.
  Addresses Next() const {
    size_t first = 0;
    size_t count = 0;
    if (!(std::cin >> first >> count) || first + count > addresses_.size()) return {};
    return Addresses(addresses_).subspan(first, count);
  }

  // Times `pass`, which returns a Tally, and reports on it.
  void Time(auto&& pass) const {
    const int64_t cpu_before = Cpu();
    const int64_t start = Nanoseconds(CLOCK_MONOTONIC);
    const Tally tally = pass();
    const int64_t end = Nanoseconds(CLOCK_MONOTONIC);
    const int64_t cpu = Cpu() - cpu_before;
    std::cout << "cpu=" << cpu << " wall=" << end - start << " age=" << end - born_
              << " answered=" << tally.answered << " frames=" << tally.frames
              << " weight=" << tally.weight << "\n"
              << std::flush;
  }

 private:
  int64_t Cpu() const {
    int64_t total = 0;
    for (const clockid_t clock : cpu_clocks_) total += Nanoseconds(clock);
    return total;
  }

  std::vector<uint64_t> addresses_;
  std::vector<clockid_t> cpu_clocks_ = {CLOCK_PROCESS_CPUTIME_ID};
  int64_t born_ = 0;
};

}  // namespace telesym::bench
