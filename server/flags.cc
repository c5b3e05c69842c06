#include "server/flags.h"

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "core/base/version.h"

namespace telesym {
namespace {

constexpr int kUsageError = 2;

// Empty if the user has no home.
std::string DefaultStore() {
  const char* data = getenv("XDG_DATA_HOME");
  if (data != nullptr && data[0] == '/') return absl::StrCat(data, "/telesym");
  const char* home = getenv("HOME");
  return home != nullptr && home[0] != '\0' ? absl::StrCat(home, "/.local/share/telesym") : "";
}

void AddSize(CLI::App& app, const char* name, uint64_t& value, const char* help) {
  app.add_option(name, value, help)
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->type_name("SIZE")
      ->default_str(absl::StrCat(value >> 30, "GiB"));
}

void AddDuration(CLI::App& app, const char* name, absl::Duration& value, const char* help) {
  const auto parse = [name, &value](const std::string& text) {
    if (!absl::ParseDuration(text, &value) || value < absl::ZeroDuration()) {
      throw CLI::ValidationError(name, "expected a time such as 30s or 10m");
    }
  };
  app.add_option_function<std::string>(name, parse, help)
      ->type_name("TIME")
      ->default_str(absl::FormatDuration(value));
}

}  // namespace

std::variant<Flags, int> ParseFlags(int argc, char** argv) {
  Flags flags;
  flags.store = DefaultStore();
  flags.workers.size = std::max<int>(2, std::thread::hardware_concurrency() / 2);

  CLI::App app("Stores debug files, and turns build IDs and offsets into frames, over gRPC.",
               "telesymd");
  app.footer("It has no authentication: listen beyond loopback only on a network that you trust.");
  app.set_version_flag("--version", absl::StrCat("telesymd ", kVersion));
  app.option_defaults()->always_capture_default();
  app.add_option("--listen", flags.server.address, "Where to serve gRPC; port 0 takes a free one")
      ->type_name("HOST:PORT");
  app.add_option("--store", flags.store, "The directory that holds uploads and indexes")
      ->type_name("DIR")
      ->required(flags.store.empty())
      ->check([](const std::string& store) {
        return store.empty() || store.find("://") != std::string::npos ? "expected a directory"
                                                                       : "";
      });
  AddSize(app, "--cache-size", flags.library.cache_size, "The most bytes of indexes to keep open");
  AddSize(app, "--max-upload-size", flags.library.max_upload_size, "The largest file to accept");
  app.add_option("--workers", flags.workers.size, "How many files to convert at a time")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""));
  AddSize(app, "--worker-memory", flags.workers.memory_limit, "The most memory for one conversion");
  AddDuration(app, "--worker-timeout", flags.workers.time_limit,
              "The most time for one conversion");
  AddDuration(app, "--drain-timeout", flags.drain_timeout,
              "How long calls may take to finish after SIGTERM");
  app.add_option("--log-level", flags.log_level, "The least severe messages to log")
      ->type_name("LEVEL")
      ->transform(CLI::IsMember({"debug", "info", "warning", "error"}, CLI::ignore_case));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  return flags;
}

}  // namespace telesym
