// telesym's side of the benchmark: `measure JOB KEY=VALUE...`.
//
// These jobs make passes as sides.py describes, over the file `addresses`, in the build `module`.
// With `demangle=1` they read demangled names.
//   engine       In process, from `store`; on each of `threads`, `repeats` times a pass.
//   calls        A call for each batch to `server`, whose CPU counts too, by its `pid`. `ca` and
//                `token` name files.
//   stream       The same over a stream that is new at each pass, and so knows no string.
//   kept-stream  The same over one stream.
//   stacks       A call for each stack, in turn with an empty call, and `pause` microseconds before
//                each. It reports the nanoseconds of every call.
// These do one thing:
//   convert      Indexes `file` into `out` on `threads`, and prints the nanoseconds that took.
//   size         Prints how many bytes of the index `file` hold demangled names.

#include <fcntl.h>

#include <map>
#include <thread>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cpp/client.h"
#include "server/cache/libraries.h"
#include "server/store/directory_store.h"
#include "tests/bench/subject.h"

namespace telesym::bench {
namespace {

constexpr size_t kBatchSize = 10'000;
constexpr size_t kStackSize = 32;

class Settings {
 public:
  explicit Settings(std::span<char*> words) {
    for (const char* word : words) values_.insert(absl::StrSplit(word, absl::MaxSplits('=', 1)));
  }

  std::string Text(const std::string& key) const {
    return values_.contains(key) ? values_.at(key) : "";
  }
  int Number(const std::string& key, int otherwise = 0) const {
    return values_.contains(key) ? std::stoi(values_.at(key)) : otherwise;
  }

 private:
  std::map<std::string, std::string> values_;
};

// Ends the program, from any thread: no figure is worth having after a failure.
void Require(const absl::Status& status) {
  if (status.ok()) return;
  std::cerr << status << "\n";
  std::_Exit(1);
}

template <typename T>
T Required(absl::StatusOr<T> result) {
  Require(result.status());
  return *std::move(result);
}

std::vector<Modules> Requests(const Settings& settings, Addresses addresses, size_t size) {
  std::vector<Modules> requests;
  for (size_t first = 0; first < addresses.size(); first += size) {
    const Addresses part = addresses.subspan(first, std::min(size, addresses.size() - first));
    requests.push_back(RequestFor(settings.Text("module"), part));
  }
  return requests;
}

void Engine(const Settings& settings) {
  const Passes passes(settings.Text("addresses"));
  const std::unique_ptr<ObjectStore> store = Required(OpenDirectoryStore(settings.Text("store")));
  WorkerPool no_workers({.command = {"/bin/false"}});
  Libraries libraries(*store, no_workers, {.converter_version = kConverterVersion});
  Library& library = libraries.Of(kDefaultTenant);
  const auto read = settings.Number("demangle") != 0 ? ReadFromEngine<true> : ReadFromEngine<false>;
  const int repeats = settings.Number("repeats", 1);
  for (Addresses asked; !(asked = passes.Next()).empty();) {
    const std::vector<Modules> batches = Requests(settings, asked, kBatchSize);
    const auto work = [&] {
      Tally tally;
      for (int i = 0; i < repeats; ++i) {
        for (const Modules& batch : batches) Require(read(library, batch, tally));
      }
      return tally;
    };
    std::vector<std::jthread> others(settings.Number("threads", 1) - 1);
    std::vector<Tally> tallies(others.size());
    passes.Time([&] {
      for (size_t i = 0; i < others.size(); ++i) {
        others[i] = std::jthread([&, i] { tallies[i] = work(); });
      }
      Tally total = work();
      others.clear();
      for (const Tally& tally : tallies) {
        total = {total.answered + tally.answered, total.frames + tally.frames,
                 total.weight + tally.weight};
      }
      return total;
    });
  }
}

// The method that Client::Symbolize calls for a request that fits one batch, with no modules.
void CallEmpty(const client::Client& client) {
  Required(client.Call<v1::SymbolizeColumnsResponse>(v1::SymbolizeColumnsRequest()));
}

client::Client Connect(const Settings& settings) {
  client::ClientOptions options;
  options.server = settings.Text("server");
  if (!settings.Text("ca").empty()) options.credentials.tls = {.ca_file = settings.Text("ca")};
  std::ifstream(settings.Text("token")) >> options.credentials.token;
  client::Client client = Required(client::Client::Create(options));
  CallEmpty(client);
  return client;
}

// `caller` is a Client or a Session.
Tally Ask(auto&& caller, std::span<const Modules> requests, bool demangled) {
  client::SymbolizeOptions options;
  options.linkage_names_only = !demangled;
  Tally tally;
  for (const Modules& request : requests) {
    const auto answers = Required(caller.Symbolize({&request[0], 1}, options));
    Require(ReadAnswers(answers[0], demangled, tally));
  }
  return tally;
}

void Remote(const std::string& job, const Settings& settings) {
  Passes passes(settings.Text("addresses"));
  clockid_t server_clock = 0;
  if (clock_getcpuclockid(settings.Number("pid", -1), &server_clock) != 0) {
    Require(absl::NotFoundError("no such server process"));
  }
  passes.AddCpuClock(server_clock);
  const client::Client client = Connect(settings);
  client::Session kept = client.NewSession();
  const bool demangled = settings.Number("demangle") != 0;
  passes.ResetAge();
  for (Addresses asked; !(asked = passes.Next()).empty();) {
    const std::vector<Modules> batches = Requests(settings, asked, kBatchSize);
    passes.Time([&] {
      if (job == "calls") return Ask(client, batches, demangled);
      if (job == "stream") return Ask(client.NewSession(), batches, demangled);
      return Ask(kept, batches, demangled);
    });
  }
}

void Stacks(const Settings& settings) {
  const Passes passes(settings.Text("addresses"));
  const client::Client client = Connect(settings);
  const bool demangled = settings.Number("demangle") != 0;
  const std::chrono::microseconds pause(settings.Number("pause"));
  const auto time = [&](auto&& call) {
    std::this_thread::sleep_for(pause);
    const int64_t start = Nanoseconds(CLOCK_MONOTONIC);
    call();
    return Nanoseconds(CLOCK_MONOTONIC) - start;
  };
  for (Addresses asked; !(asked = passes.Next()).empty();) {
    std::vector<int64_t> empty;
    std::vector<int64_t> full;
    uint64_t weight = 0;
    for (const Modules& stack : Requests(settings, asked, kStackSize)) {
      empty.push_back(time([&] { CallEmpty(client); }));
      full.push_back(time([&] { weight += Ask(client, {&stack, 1}, demangled).weight; }));
    }
    std::cout << "empty=" << absl::StrJoin(empty, ",") << " stack=" << absl::StrJoin(full, ",")
              << " weight=" << weight << "\n"
              << std::flush;
  }
}

void ConvertFile(const Settings& settings) {
  const MappedMemory input =
      Required(MappedMemory::OfFile(Required(File::Open(settings.Text("file")))));
  const File out(open(settings.Text("out").c_str(), O_RDWR | O_CREAT | O_TRUNC, 0644));
  if (out.fd() < 0) Require(ErrnoError("cannot create the index"));
  const NamedBytes file = {.name = "debug", .bytes = input.bytes()};
  const int64_t start = Nanoseconds(CLOCK_MONOTONIC);
  Require(ConvertOnThreads({&file, 1}, out, settings.Number("threads", 1)));
  std::cout << "wall=" << Nanoseconds(CLOCK_MONOTONIC) - start << "\n";
}

void Run(const std::string& job, const Settings& settings) {
  if (job == "engine") return Engine(settings);
  if (job == "calls" || job == "stream" || job == "kept-stream") return Remote(job, settings);
  if (job == "stacks") return Stacks(settings);
  if (job == "convert") return ConvertFile(settings);
  if (job != "size") Require(absl::InvalidArgumentError("see the top of measure.cc for usage"));
  std::cout << Required(DisplayNameBytes(Required(File::Open(settings.Text("file"))))) << "\n";
}

}  // namespace
}  // namespace telesym::bench

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  telesym::bench::Run(argv[1], telesym::bench::Settings({argv + 2, argv + argc}));
}
