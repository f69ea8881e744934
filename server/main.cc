#include <poll.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>
#include <tuple>

#include "server/base/allocator.h"
#include "server/engine.h"
#include "server/flags.h"
#include "server/rpc/config_file.h"
#include "server/rpc/listener.h"

namespace varibatch::server {
namespace {

std::atomic<bool> serving = false;
sem_t stop_requested;

// The first signal to a serving process drains it. Any other ends it at once, which the state
// directory is built to survive.
void OnSignal(int /*number*/) {
  if (!serving.exchange(false)) _exit(0);
  sem_post(&stop_requested);
}

// Only the server's own files are mapped, so their disk has failed.
[[noreturn]] void OnUnreadablePage(int /*number*/) {
  constexpr std::string_view kMessage =
      "varibatch-server: a file of its own cannot be read; check the disk of the state directory, "
      "and start the server again\n";
  pollfd log{STDERR_FILENO, POLLOUT, 0};
  if (poll(&log, 1, 100) > 0) std::ignore = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(1);
}

void HandleSignals() {
  sem_init(&stop_requested, 0, 0);
  for (const int number : {SIGTERM, SIGINT, SIGALRM}) std::signal(number, OnSignal);
  std::signal(SIGBUS, OnUnreadablePage);
  // A closed pipe or a file size limit should fail one write, not the process.
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);
}

// A computation that cannot be interrupted may hold the process up for no longer than this.
void ExitSoonAfter(int seconds) {
  const itimerval timer{.it_interval = {}, .it_value = {seconds + 1, 500'000}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

// Each connection is an open file, and the usual soft limit is 1,024.
void AllowManyFiles() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

void AwaitStop(CredentialFiles& credentials, Listener& listener) {
  for (;;) {
    timespec deadline{};
    clock_gettime(CLOCK_REALTIME, &deadline);
    ++deadline.tv_sec;
    if (sem_timedwait(&stop_requested, &deadline) == 0) return;
    if (credentials.Refresh()) listener.Use(*credentials.current());
  }
}

void Serve(const Options& options) {
  SetLogLevel(options.log_level);
  RequireProtection(options.listen, options.security);
  std::vector<NamedSource> sources;
  if (!options.config.empty()) sources = ReadConfigFile(options.config);
  if (!options.dataset.source.features.empty()) sources.push_back(options.dataset);

  CredentialFiles credentials(options.security);
  Engine engine(options);
  engine.AddStartUpFiles(sources);
  Listener listener(options.listen, credentials, engine);
  std::string announcement = absl::StrCat("listening on ", listener.address(), "\n");
  if (!options.metrics_listen.empty()) {
    announcement += "metrics on " + engine.metrics().Expose(options.metrics_listen) + "\n";
  }
  serving = true;
  Log(LogLevel::kInfo, "listening",
      {{"address", listener.address()}, {"version", VARIBATCH_VERSION}});
  FlushLog();
  std::cout << announcement << std::flush;

  AwaitStop(credentials, listener);
  Log(LogLevel::kInfo, "draining");
  ExitSoonAfter(options.drain_seconds);
  listener.Drain(std::chrono::seconds(options.drain_seconds));
  ExitSoonAfter(0);
}

}  // namespace
}  // namespace varibatch::server

int main(int argc, char** argv) {
  namespace server = varibatch::server;
  try {
    server::Options options;
    if (const std::optional<int> status = server::ParseFlags(argc, argv, options)) return *status;
    server::HandleSignals();
    server::AllowManyFiles();
    server::ConfigureAllocator(options.threads);
    server::Serve(options);
    server::FlushLog();
    return 0;
  } catch (const std::exception& error) {
    server::FlushLog();
    std::cerr << "varibatch-server: " << error.what() << '\n';
    return 1;
  }
}
