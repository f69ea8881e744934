#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>

#include "server/engine.h"
#include "server/flags.h"
#include "server/rpc/config_file.h"
#include "server/rpc/listener.h"

namespace varibatch::server {
namespace {

// How long after the drain a computation that cannot be interrupted may hold the process up.
constexpr int kExitSeconds = 2;

std::atomic<bool> serving = false;
sem_t stop_requested;

// The first signal to a serving process drains it. Any other ends it at once, which the state
// directory is built to survive.
void OnSignal(int /*number*/) {
  if (!serving.exchange(false)) _exit(0);
  sem_post(&stop_requested);
}

void HandleSignals() {
  sem_init(&stop_requested, 0, 0);
  for (const int number : {SIGTERM, SIGINT, SIGALRM}) std::signal(number, OnSignal);
  // A closed pipe or a file size limit should fail one write, not the process.
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);
}

void Serve(const Options& options) {
  SetLogLevel(options.log_level);
  std::vector<NamedSource> sources;
  if (!options.config.empty()) sources = ReadConfigFile(options.config);
  if (!options.dataset.source.features.empty()) sources.push_back(options.dataset);

  const Credentials credentials = Credentials::Read(options.security);
  Engine engine(options);
  for (const auto& [name, source] : sources) {
    ReadReport report;
    auto dataset = ReadDataset(source, &report);
    Log(LogLevel::kInfo, "dataset_read", {{"dataset", name}, {"message", report.summary}});
    engine.registry().AddAtStartUp(name, std::move(dataset));
  }
  Listener listener(options.listen, credentials, engine);
  std::string announcement = absl::StrCat("listening on ", listener.address(), "\n");
  if (!options.metrics_listen.empty()) {
    announcement += "metrics on " + engine.metrics().Expose(options.metrics_listen) + "\n";
  }
  serving = true;
  Log(LogLevel::kInfo, "listening",
      {{"address", listener.address()}, {"version", VARIBATCH_VERSION}});
  std::cout << announcement << std::flush;

  while (sem_wait(&stop_requested) != 0) continue;
  Log(LogLevel::kInfo, "draining");
  alarm(options.drain_seconds + kExitSeconds);
  listener.Drain(std::chrono::seconds(options.drain_seconds));
}

}  // namespace
}  // namespace varibatch::server

int main(int argc, char** argv) {
  namespace server = varibatch::server;
  try {
    server::Options options;
    if (const std::optional<int> status = server::ParseFlags(argc, argv, options)) return *status;
    server::HandleSignals();
    server::Serve(options);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "varibatch-server: " << error.what() << '\n';
    return 1;
  }
}
