#include "server/engine.h"

#include <map>

#include "absl/synchronization/notification.h"
#include "core/base/memory_budget.h"
#include "server/base/allocator.h"
#include "server/base/current_error.h"

namespace varibatch::server {
namespace {

constexpr absl::Duration kTick = absl::Milliseconds(500);
constexpr Index kSharedSpanBytes = Index{128} << 20;

void AtEachTick(const std::stop_token& stop, const std::function<void()>& work) {
  absl::Notification stopped;
  const std::stop_callback on_stop(stop, [&] { stopped.Notify(); });
  while (!stopped.WaitForNotificationWithTimeout(kTick)) work();
}

std::unique_ptr<StateDirectory> OpenState(const Options& options) {
  if (options.state_dir.empty()) return nullptr;
  return std::make_unique<StateDirectory>(options.state_dir, options.limits.cache_bytes);
}

std::filesystem::path StateFolder(const Options& options, const char* name) {
  return options.state_dir.empty() ? options.state_dir : options.state_dir / name;
}

// Kept in memory, old snapshots must not crowd out the datasets.
Shelf::Capacity SignalsCapacity(const Options& options) {
  const Limits& limits = options.limits;
  const Index memory = limits.memory.value_or(MemoryBudget::Global().limit());
  return {limits.snapshots, options.state_dir.empty() ? std::min(limits.signals_bytes, memory / 4)
                                                      : limits.signals_bytes};
}

// On disk, old rounds cost nothing until their room is needed.
Index PastRounds(const Options& options) {
  constexpr Index kInMemory = 16;
  return options.limits.past_rounds.value_or(options.state_dir.empty() ? kInMemory
                                                                       : options.limits.snapshots);
}

}  // namespace

Engine::Engine(Options options)
    : options_(std::move(options)),
      gate_(options_.limits.streams),
      state_(OpenState(options_)),
      files_(state_ ? &state_->files() : nullptr),
      structures_(state_ ? &state_->structures() : nullptr),
      live_jobs_(SignalsCapacity(options_), options_.job_idle_seconds),
      snapshots_(StateFolder(options_, "snapshots"), SignalsCapacity(options_), live_jobs_),
      feedback_(StateFolder(options_, "rounds"), SignalsCapacity(options_), live_jobs_, snapshots_,
                {PastRounds(options_), [this](const std::string& id) { DropStructures(id); }}),
      registry_(options_.limits.datasets, state_ ? &state_->datasets() : nullptr,
                [this](const std::string& content_id) { Forget(content_id); }),
      curricula_(options_.limits.streams, options_.job_idle_seconds),
      spans_(kSharedSpanBytes),
      // The thread that drives a computation works too.
      preparation_helpers_(options_.threads - 1),
      samplers_(options_.threads) {
  if (!options_.data_root.empty() && !std::filesystem::is_directory(options_.data_root)) {
    Fail(Reason::kInvalidRequest, options_.data_root.native(),
         " is not a folder; give --data-root one that exists");
  }
  MemoryBudget& budget = MemoryBudget::Global();
  if (options_.limits.memory) budget.set_limit(*options_.limits.memory);
  registry_.Restore();
  budget.set_reclaimer([this] {
    if (spans_.EvictOne()) return true;
    if (!structures_.EvictOne()) return false;
    metrics_.StructureEvicted();
    return true;
  });
  metrics_.Observe([this] {
    return Metrics::Readings{.datasets = registry_.size(),
                             .damaged_datasets = registry_.damaged(),
                             .structures_made = structures_.builds(),
                             .structures_loaded = state_ ? state_->structures().loads() : 0,
                             .log_lines_dropped = DroppedLogLines()};
  });
  housekeeper_ = std::jthread([this](const std::stop_token& stop) { KeepHouse(stop); });
  expirer_ = std::jthread([this](const std::stop_token& stop) { ExpireDatasets(stop); });
}

Engine::~Engine() {
  Drain(std::chrono::seconds(0));
  gate_.WaitForAll();
  metrics_.Observe(nullptr);
  MemoryBudget::Global().set_reclaimer(nullptr);
}

void Engine::AddStartUpFiles(std::span<const NamedSource> sources) {
  std::set<std::string> names;
  for (const auto& [name, source] : sources) names.insert(name);
  if (state_) state_->files().KeepOnly(names);
  for (const auto& [name, source] : sources) {
    std::string summary;
    auto dataset = files_.ReadAtStartUp(name, source, summary);
    Log(LogLevel::kInfo, "dataset_read", {{"dataset", name}, {"message", summary}});
    registry_.AddAtStartUp(name, std::move(dataset));
  }
}

Computation Engine::NewComputation(std::function<bool()> abandoned) {
  return {structures_, preparation_helpers_,
          [this, abandoned = std::move(abandoned)] { return gate_.closed() || abandoned(); },
          options_.limits.work};
}

std::shared_ptr<BatchStream> Engine::OpenStream(StreamRequest request, StreamSink& sink) {
  request.Validate(options_.limits.batch_size);
  std::shared_ptr<const Dataset> dataset = registry_.Find(request.dataset);
  // Entering under the lock means that Drain either refuses this stream or finds it.
  const absl::MutexLock lock(streams_mutex_);
  const auto stream = std::make_shared<BatchStream>(
      gate_.Enter(CallKind::kRead), std::move(request), std::move(dataset), sink,
      Sampling{samplers_, spans_, metrics_}, snapshots_,
      [this](std::function<bool()> abandoned) { return NewComputation(std::move(abandoned)); });
  streams_.push_back(stream);
  return stream;
}

void Engine::Drain(std::chrono::seconds patience) {
  gate_.Close();
  for (const auto& stream : OpenStreams()) stream->End(ShuttingDown());
  gate_.WaitForWrites(patience);
}

std::vector<std::shared_ptr<BatchStream>> Engine::OpenStreams() {
  std::vector<std::shared_ptr<BatchStream>> open;
  const absl::MutexLock lock(streams_mutex_);
  std::erase_if(streams_, [](const auto& stream) { return stream.expired(); });
  for (const auto& weak : streams_) {
    if (auto stream = weak.lock()) open.push_back(std::move(stream));
  }
  return open;
}

void Engine::DropStructures(const std::string& id) {
  while (structures_.EvictOne(id)) continue;
  if (state_) state_->structures().DropContaining(id);
}

void Engine::Forget(const std::string& content_id) {
  DropStructures(content_id);
  live_jobs_.Forget(content_id);
  feedback_.Forget(content_id);
  snapshots_.Forget(content_id);
}

void Engine::TickStreams() {
  std::map<StreamState, Index> counts;
  for (const auto& stream : OpenStreams()) {
    ++counts[stream->Tick()];
    registry_.Touch(stream->dataset_name());
  }
  metrics_.SetStreams(counts[StreamState::kPreparing], counts[StreamState::kFlowing],
                      counts[StreamState::kStalled]);
}

void Engine::KeepHouse(const std::stop_token& stop) {
  HeapTrimmer heap;
  AtEachTick(stop, [&] {
    TickStreams();
    registry_.ForgetRetired();
    curricula_.ForgetIdle();
    samplers_.workspaces().FreeIdle();
    heap.TrimIfDue();
  });
}

void Engine::ExpireDatasets(const std::stop_token& stop) {
  // Open streams touch theirs at every tick.
  const double seconds = options_.job_idle_seconds + absl::ToDoubleSeconds(2 * kTick);
  AtEachTick(stop, [&] { registry_.RemoveIdle(seconds); });
}

}  // namespace varibatch::server
