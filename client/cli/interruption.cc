#include "client/cli/interruption.h"

#include <atomic>
#include <csignal>

namespace varibatch::cli {
namespace {

std::atomic<int> pending_signal = 0;

}  // namespace

void DeferInterruptions() {
  struct sigaction action{};
  action.sa_handler = [](int signal) { pending_signal = signal; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // A closed pipe then makes Print throw.
  std::signal(SIGPIPE, SIG_IGN);
}

void ThrowIfInterrupted() {
  if (const int signal = pending_signal; signal != 0) throw Interrupted{signal};
}

}  // namespace varibatch::cli
