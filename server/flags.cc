#include "server/flags.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <thread>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/base/line_decoder.h"
#include "core/base/text.h"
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

CLI::Option* AddSize(CLI::App& app, const char* name, uint64_t& value, const char* help) {
  return app.add_option(name, value, help)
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

// Stores what `parse` makes of the text, or reports why it could not.
template <typename T>
CLI::Option* AddParsed(CLI::App& app, const char* name, T& value,
                       absl::StatusOr<T> (*parse)(absl::string_view), const char* help) {
  const auto store = [name, &value, parse](const std::string& text) {
    absl::StatusOr<T> parsed = parse(text);
    if (!parsed.ok()) throw CLI::ValidationError(name, std::string(parsed.status().message()));
    value = *std::move(parsed);
  };
  return app.add_option_function<std::string>(name, store, help);
}

std::string VariableOf(absl::string_view option) {
  return "TELESYMD_" + absl::StrReplaceAll(absl::AsciiStrToUpper(option), {{"-", "_"}});
}

// CLI11 ends a value at any #, and takes quotes that it cannot pair for a part of the value.
bool IsMisquoted(const std::string& value) {
  return std::ranges::any_of(std::array{"\"", "'", "\u201c", "\u2018", "\u00a0"},
                             [&](const char* mark) { return value.starts_with(mark); });
}

// CLI11's TOML, as people save it, and giving way to the environment.
class ConfigFile final : public CLI::ConfigTOML {
 public:
  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    std::stringstream text;
    DecodeLines(AsBytes(std::string(std::istreambuf_iterator(input), {})),
                [&](const TextLine& line) {
                  text << line.text << '\n';
                  return true;
                });
    std::vector<CLI::ConfigItem> items = CLI::ConfigTOML::from_config(text);
    for (CLI::ConfigItem& item : items) {
      item.name = absl::StrReplaceAll(absl::AsciiStrToLower(item.name), {{"_", "-"}});
      if (std::ranges::any_of(item.inputs, IsMisquoted)) {
        throw CLI::ConfigError(
            item.name + " has a # between quotes, a no-break space, or a curly or stray quote");
      }
    }
    std::erase_if(items, [](const CLI::ConfigItem& item) {
      const char* value = getenv(VariableOf(item.name).c_str());
      return value != nullptr && *value != '\0';
    });
    return items;
  }
};

void AddServing(CLI::App& app, Flags& flags) {
  app.add_option("--listen", flags.listen, "Where to serve gRPC; port 0 takes a free one")
      ->type_name("HOST:PORT");
  AddDuration(app, "--drain-timeout", flags.drain_timeout,
              "How long calls may take to finish after SIGTERM");
  app.add_option("--log-level", flags.log_level, "The least severe messages to log")
      ->type_name("LEVEL")
      ->transform(CLI::IsMember({"debug", "info", "warning", "error"}, CLI::ignore_case));
  app.add_option("--log-format", flags.log_format, "How to write the log")
      ->type_name("FORMAT")
      ->transform(CLI::IsMember({"text", "json"}, CLI::ignore_case));
}

void AddLimits(CLI::App& app, Limits& limits) {
  const auto add_count = [&app](const char* name, uint64_t& value, const char* help) {
    app.add_option(name, value, help)
        ->type_name("N")
        ->check(CLI::Range(1, 1'000'000'000).description(""));
  };
  add_count("--max-calls", limits.calls,
            "How many calls may be under way, uploads and streams apart");
  add_count("--max-uploads", limits.uploads, "How many uploads may be under way");
  add_count("--max-streams", limits.streams, "How many two-way streams may be open");
  add_count("--max-connections", limits.connections, "How many gRPC connections may be open");
  add_count("--max-queued-loads", limits.queued_loads,
            "How many builds may wait to be read or converted");
  // The largest message must fit, beside gRPC's buffers for it.
  AddSize(app, "--max-message-memory", limits.message_memory,
          "The most bytes of requests and replies to hold")
      ->check([](const std::string& text) {
        uint64_t size = 0;
        const bool fits = absl::SimpleAtoi(text, &size) && size >= 128 << 20 && size >> 50 == 0;
        return fits ? "" : "expected at least 128MiB, and under 1PiB";
      });
  const auto set_rates = [&limits](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      const size_t equals = text.find('=');
      const absl::StatusOr<std::string> tenant =
          equals == text.npos ? std::string() : ParseTenant(text.substr(0, equals));
      if (!tenant.ok() || !absl::SimpleAtoi(text.substr(equals + 1), &limits.rates[*tenant])) {
        throw CLI::ValidationError("--max-rate", "expected a number, as in 500 or TENANT=500");
      }
    }
  };
  app.add_option_function<std::vector<std::string>>(
         "--max-rate", set_rates,
         "The most requests a second for each tenant, or for one; 0 for no limit; repeatable")
      ->type_name("[TENANT=]N")
      ->delimiter(',');
  AddDuration(app, "--stall-timeout", limits.stall_timeout,
              "How long a client may take over a message, or a MiB of a file; 0 for no limit");
  AddDuration(app, "--idle-timeout", limits.idle_timeout,
              "How long a gRPC stream or connection may go unused; 0 for no limit");
}

void AddHttp(CLI::App& app, http::Options& http) {
  app.add_option("--http", http.listen,
                 "Where to serve JSON, debuginfod, metrics and the web page; off by default")
      ->type_name("HOST:PORT");
  app.add_option("--http-max-connections", http.max_connections,
                 "How many HTTP connections may be open")
      ->type_name("N")
      ->check(CLI::Range(1, 65536).description(""));
  AddDuration(app, "--http-idle-timeout", http.idle_timeout,
              "How long an HTTP client may be silent; 0 for no limit");
}

void AddStore(CLI::App& app, StoreOptions& store) {
  app.add_option("--store", store.location, "Where uploads and indexes are kept")
      ->type_name("DIR|s3://BUCKET/PREFIX")
      ->check([](const std::string& text) {
        const bool other_url = text.find("://") != std::string::npos && !text.starts_with("s3://");
        return text.empty() || other_url ? "expected a directory or s3://BUCKET/PREFIX" : "";
      });
  app.add_option("--s3-endpoint", store.s3.endpoint, "The S3 server, if it is not Amazon's")
      ->type_name("URL");
  app.add_option("--s3-region", store.s3.region, "The bucket's region")->type_name("NAME");
  using Addressing = S3Options::Addressing;
  const auto set_addressing = [&store](const std::string& style) {
    store.s3.addressing = style == "path"      ? Addressing::kPath
                          : style == "virtual" ? Addressing::kVirtualHost
                                               : Addressing::kAuto;
  };
  app.add_option_function<std::string>("--s3-addressing", set_addressing,
                                       "Whether the bucket goes in the path or the host name")
      ->type_name("STYLE")
      ->transform(CLI::IsMember({"auto", "path", "virtual"}, CLI::ignore_case))
      ->default_str("auto");
  app.add_option("--s3-ca", store.s3.ca_file, "The certificates to trust for S3")
      ->type_name("FILE");
  AddDuration(app, "--s3-timeout", store.s3.timeout, "How long S3 may be silent during a read");
  app.add_option("--disk-cache", store.disk_cache, "Where to keep copies of S3's objects")
      ->type_name("DIR");
  AddSize(app, "--disk-cache-size", store.disk_cache_size, "The most bytes of such copies");
}

void AddStorage(CLI::App& app, Flags& flags) {
  AddStore(app, flags.store);
  AddSize(app, "--cache-size", flags.libraries.cache_size,
          "The most bytes of indexes to keep open");
  AddSize(app, "--max-upload-size", flags.libraries.max_upload_size, "The largest file to accept");
}

void AddWorkers(CLI::App& app, WorkerPool::Options& workers) {
  workers.size = std::max<int>(2, std::thread::hardware_concurrency() / 2);
  app.add_option("--workers", workers.size, "How many files to convert at a time")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""));
  AddSize(app, "--worker-memory", workers.memory_limit, "The most memory for one conversion");
  AddDuration(app, "--worker-timeout", workers.time_limit, "The most time for one conversion");
  app.add_flag("--unconfined-workers", workers.unconfined,
               "Parse uploads without a seccomp filter, on a machine that has none");
}

void AddUpstream(CLI::App& app, Upstream::Options& upstream) {
  // Upstream::Start checks the URLs, since CLI11's errors may quote a password.
  app.add_option("--upstream", upstream.urls, "Fetch unknown builds from this debuginfod server")
      ->type_name("URL")
      ->delimiter(' ')
      ->default_str("");
  AddSize(app, "--upstream-max-size", upstream.max_size, "The largest file to fetch");
  AddDuration(app, "--upstream-timeout", upstream.timeout, "The most time to fetch one file");
  AddDuration(app, "--upstream-miss-lifetime", upstream.miss_lifetime,
              "How long to remember that a server lacks a file");
  AddDuration(app, "--upstream-give-up-after", upstream.give_up_after,
              "How long a server's outage makes unknown builds UNAVAILABLE");
}

CLI::Option* AddFile(CLI::App& app, const char* name, std::string& path, const char* help) {
  // An unset shell variable must not pass for leaving the option out, and so turn a guard off.
  return app.add_option(name, path, help)->type_name("FILE")->check([](const std::string& text) {
    return text.empty() ? "the value is empty" : "";
  });
}

void AddAccess(CLI::App& app, Flags& flags) {
  AddFile(app, "--tokens", flags.tokens,
          "The hashes of the tokens that callers need; SIGHUP rereads it");
  app.add_flag("--allow-anonymous", flags.allow_anonymous,
               "Listen beyond loopback without --tokens");
  AddParsed(app, "--shared-tenant", flags.libraries.shared_tenant, ParseTenant,
            "The tenant whose builds all tenants may read")
      ->type_name("NAME");
  CLI::Option* certificate = AddFile(app, "--tls-cert", flags.tls_certificate,
                                     "Serve TLS with this PEM certificate chain");
  certificate->needs(
      AddFile(app, "--tls-key", flags.tls_key, "Its private key")->needs(certificate));
  AddFile(app, "--tls-client-ca", flags.tls_client_ca,
          "Take only clients whose certificates this authority signed")
      ->needs(certificate);
}

void AddHousekeeping(CLI::App& app, Flags& flags) {
  HousekeepingOptions& options = flags.housekeeping;
  const auto set_quotas = [&options](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      try {
        const size_t equals = text.find('=');
        const absl::StatusOr<std::string> tenant =
            equals == text.npos ? std::string() : ParseTenant(text.substr(0, equals));
        if (!tenant.ok()) throw CLI::ValidationError(std::string(tenant.status().message()));
        std::string size = text.substr(equals + 1);
        const CLI::AsSizeValue to_bytes(/*kb_is_1000=*/true);
        to_bytes(size);
        if (!absl::SimpleAtoi(size, &options.quotas[*tenant]))
          throw CLI::ValidationError("the size is out of range");
      } catch (const CLI::ValidationError& error) {
        throw CLI::ValidationError("--quota",
                                   absl::StrCat(error.what(), "; expected 50GiB or TENANT=50GiB"));
      }
    }
  };
  app.add_option_function<std::vector<std::string>>(
         "--quota", set_quotas, "The most bytes of files for each tenant, or for one; repeatable")
      ->type_name("[TENANT=]SIZE")
      ->delimiter(',');
  AddParsed(app, "--retain", options.retain, ParseRetention,
            "Delete builds that have not been used for this long, such as 90d")
      ->type_name("TIME")
      ->default_str("off");
  AddParsed(app, "--collect-interval", options.interval, ParseInterval,
            "How often to remove what nothing needs, or off")
      ->type_name("TIME")
      ->default_str(absl::FormatDuration(options.interval));
  AddParsed(app, "--collect-grace", options.grace, ParseGrace, "Collect nothing younger than this")
      ->type_name("TIME")
      ->default_str(absl::FormatDuration(options.grace));
  app.add_subcommand("collect", "Make one pass of collection and retention, and print what it did")
      ->fallthrough()
      ->callback([&flags] { flags.collect = true; })
      ->add_flag("--dry-run", flags.dry_run, "Only print what it would do");
  CLI::App* verify = app.add_subcommand("verify", "Check every tenant's builds for damage")
                         ->fallthrough()
                         ->callback([&flags] { flags.verify = true; });
  VerifyOptions& how = flags.verify_options;
  verify->add_flag("--repair", how.repair, "Restore missing pointers, and remove damaged indexes");
  verify->add_flag("--quick", how.quick, "Check only the sizes of files, and no indexes");
  verify->add_flag("--json", how.json, "Print one telesym.v1.StoreFinding a line");
}

CLI::App* AddTokenCommand(CLI::App& app, Caller& caller) {
  CLI::App* command =
      app.add_subcommand("token", "Print a new token, and add its hash to --tokens");
  command->fallthrough();
  AddParsed(*command, "--tenant", caller.tenant, ParseTenant, "Whose builds it reaches")
      ->type_name("NAME")
      ->default_str(caller.tenant);
  AddParsed(*command, "--scopes", caller.scopes, ParseScopes,
            "What it may do: any of symbolize, contribute, upload, download and admin")
      ->type_name("SCOPE,...")
      ->required();
  command->add_option("--name", caller.name, "A label for people")->type_name("TEXT");
  return command;
}

}  // namespace

std::variant<Flags, int> ParseFlags(int argc, char** argv) {
  Flags flags;
  flags.store.location = DefaultStore();
  CLI::App app("Stores debug files, and turns build IDs and offsets into frames.", "telesymd");
  app.footer(
      "An option such as --cache-size may also be set as TELESYMD_CACHE_SIZE, or in the config "
      "file "
      "as\ncache-size = \"4GiB\". A flag wins over a variable, and a variable over the file.");
  app.set_version_flag("--version", absl::StrCat("telesymd ", kVersion));
  app.option_defaults()->always_capture_default();
  app.config_formatter(std::make_shared<ConfigFile>())
      ->allow_config_extras(CLI::config_extras_mode::error);
  const char* config = getenv("TELESYMD_CONFIG");
  app.set_config("--config", config != nullptr ? config : "", "A TOML file of options",
                 config != nullptr && *config != '\0')
      ->type_name("FILE");
  AddServing(app, flags);
  AddLimits(app, flags.limits);
  AddHttp(app, flags.http);
  AddStorage(app, flags);
  AddWorkers(app, flags.workers);
  AddAccess(app, flags);
  AddUpstream(app, flags.upstream);
  AddHousekeeping(app, flags);
  for (CLI::Option* option : app.get_options()) {
    if (option->get_configurable()) option->envname(VariableOf(option->get_lnames()[0]));
  }
  Caller caller;
  const CLI::App* token = AddTokenCommand(app, caller);
  try {
    app.parse(argc, argv);
    if (token->parsed() ? flags.tokens.empty() : flags.store.location.empty()) {
      throw CLI::RequiredError(token->parsed() ? "--tokens" : "--store");
    }
    if (flags.workers.time_limit == absl::ZeroDuration()) {
      throw CLI::ValidationError("--worker-timeout", "no file can be read in no time");
    }
  } catch (const CLI::ConfigError& error) {
    std::cerr << app.get_config_ptr()->as<std::string>() << ": "
              << Printable(absl::StrReplaceAll(error.what(),
                                               {{"INI was not able to parse", "cannot read"}}))
              << "; a line is `option = value`, with an option of `telesymd --help`\n";
    return kUsageError;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  if (token->parsed()) flags.new_token = std::move(caller);
  return flags;
}

}  // namespace telesym
