#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "core/base/computation.h"
#include "server/base/call_gate.h"
#include "server/curricula/curricula.h"
#include "server/datasets/file_reader.h"
#include "server/datasets/registry.h"
#include "server/monitoring/metrics.h"
#include "server/options.h"
#include "server/signals/feedback.h"
#include "server/state/state_directory.h"
#include "server/streaming/batch_stream.h"

namespace varibatch::server {

// The whole server but for gRPC: datasets, prepared structures, threads and open streams.
// One in a process at a time, as it manages the MemoryBudget. Thread-safe.
class Engine {
 public:
  explicit Engine(Options options);
  // Waits for every call to end.
  ~Engine();

  const Options& options() const { return options_; }
  Metrics& metrics() { return metrics_; }
  Registry& registry() { return registry_; }
  Snapshots& snapshots() { return snapshots_; }
  Feedback& feedback() { return feedback_; }
  Curricula& curricula() { return curricula_; }
  const FileReader& files() const { return files_; }
  CallGate& gate() { return gate_; }

  // Serves these from now on. Call it once.
  void AddStartUpFiles(std::span<const NamedSource> sources);

  // A computation for one caller. It also stops when the server drains.
  Computation NewComputation(std::function<bool()> abandoned);

  // Throws if the request is refused outright. Otherwise `sink` gets everything else, from any
  // thread, once the stream is started.
  std::shared_ptr<BatchStream> OpenStream(StreamRequest request, StreamSink& sink);

  // Refuses new calls, ends streams and computations, and gives uploads `patience` to finish.
  void Drain(std::chrono::seconds patience);

 private:
  void KeepHouse(const std::stop_token& stop);
  void ExpireDatasets(const std::stop_token& stop);
  void DropStructures(const std::string& id);
  void Forget(const std::string& content_id);
  void TickStreams();
  std::vector<std::shared_ptr<BatchStream>> OpenStreams();

  const Options options_;
  Metrics metrics_;
  CallGate gate_;
  const std::unique_ptr<StateDirectory> state_;
  FileReader files_;
  StructureCache structures_;
  LiveJobs live_jobs_;
  Snapshots snapshots_;
  Feedback feedback_;
  Registry registry_;
  Curricula curricula_;
  SpanCache spans_;
  ThreadPool preparation_helpers_;
  FairPool samplers_;
  absl::Mutex streams_mutex_;
  std::vector<std::weak_ptr<BatchStream>> streams_ ABSL_GUARDED_BY(streams_mutex_);
  std::jthread housekeeper_;
  // Apart, since a removal may wait behind an upload's writes.
  std::jthread expirer_;
};

}  // namespace varibatch::server
