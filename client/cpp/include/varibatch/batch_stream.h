#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "varibatch/v1/service.pb.h"

namespace varibatch::client {

class Connection;

using ProgressCallback = std::function<void(const v1::Progress&)>;

// Batches in order of step, with no gap and no repeat. When the connection breaks, the stream asks
// each replica in turn for the first step it has not returned, under the same plan id.
// Use it from one thread at a time. Destroying it cancels the call.
class BatchStream {
 public:
  BatchStream(BatchStream&&) noexcept;
  BatchStream& operator=(BatchStream&&) noexcept;
  ~BatchStream();

  // The next batch, valid until the next call, or null after the last. Throws Error; a later call
  // then tries again from the same step.
  const v1::Batch* Next();

  const v1::Plan& plan() const;
  // To resume in another process, save this as start_step, with the plan's id.
  int64_t next_step() const;

 private:
  friend class Client;
  class State;

  BatchStream(std::shared_ptr<const Connection> connection, v1::StreamBatchesRequest request,
              ProgressCallback on_progress);

  std::unique_ptr<State> state_;
};

}  // namespace varibatch::client
