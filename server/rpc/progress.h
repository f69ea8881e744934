#pragma once

#include <thread>

#include "absl/synchronization/notification.h"
#include "server/rpc/service.h"

namespace varibatch::server {

// Writes a computation's progress five times a second. Write nothing else until the thread is gone.
template <typename Response>
std::jthread WriteProgress(const Computation& computation, Writer<Response>& writer) {
  return std::jthread([&](const std::stop_token& stop) {
    absl::Notification stopped;
    const std::stop_callback on_stop(stop, [&] { stopped.Notify(); });
    while (!stopped.WaitForNotificationWithTimeout(absl::Milliseconds(200))) {
      const Progress progress = computation.progress();
      Response response;
      response.set_stage(progress.stage);
      response.set_fraction(progress.fraction);
      if (!writer.Write(response)) return;
    }
  });
}

}  // namespace varibatch::server
