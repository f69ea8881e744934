// Everything at once against the engine, with no gRPC, so that ThreadSanitizer can see all of it.
#include "server/engine.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <future>
#include <mutex>
#include <random>

#include "core/base/memory_budget.h"
#include "core/methods/table.h"
#include "server/base/current_error.h"

namespace varibatch::server {
namespace {

constexpr Index kBatchSize = 24;

std::shared_ptr<const Dataset> MakeDataset(uint64_t seed) {
  std::mt19937_64 random(seed);
  Matrix features = Matrix::Zeros(300, 8);
  for (float& value : features.values) value = static_cast<float>(random() % 1000) - 500;
  return Dataset::Create(std::move(features));
}

std::string EncodeAsText(RankSlicer& slicer, StepRange steps) {
  std::string text;
  for (Index step = steps.first; step < steps.last; ++step) {
    for (const Index row : slicer.At(step).indices) absl::StrAppend(&text, step, ":", row, " ");
  }
  return text;
}

// Stands in for gRPC, and checks that the stream keeps the rules of a sink.
class Reader : public StreamSink {
 public:
  Reader(Engine& engine, const StreamRequest& request)
      : stream_(engine.OpenStream(request, *this)) {
    stream_->Start();
  }

  // Takes one message, waiting for it. False once the stream has closed.
  bool Read() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return pending_ || closed_; });
    if (closed_) return false;
    pending_ = false;
    lock.unlock();
    stream_->OnSent();
    return true;
  }

  std::optional<Error> ReadToEnd() {
    while (Read()) continue;
    return failure_;
  }

  void Cancel() { stream_->End(Cancelled()); }
  const std::string& text() const { return text_; }

 private:
  BatchEncoder encoder() const override { return EncodeAsText; }
  void SendProgress(const Progress& /*progress*/) override { SendBatches({}); }
  void SendPlan(const PreparedPlan& /*plan*/) override { SendBatches({}); }

  void SendBatches(std::vector<std::string> parts) override {
    const std::scoped_lock lock(mutex_);
    EXPECT_FALSE(std::exchange(pending_, true) || closed_);
    for (const std::string& part : parts) text_ += part;
    changed_.notify_all();
  }

  void Close(const std::optional<Error>& failure) override {
    const std::scoped_lock lock(mutex_);
    EXPECT_FALSE(std::exchange(closed_, true) || pending_);
    failure_ = failure;
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  bool pending_ = false;
  bool closed_ = false;
  std::string text_;
  std::optional<Error> failure_;
  std::shared_ptr<BatchStream> stream_;
};

// Few enough different plans that streams often share one.
StreamRequest RandomRequest(std::mt19937_64& random, const std::string& dataset) {
  StreamRequest request;
  request.dataset = dataset;
  do {
    request.spec.method = &Methods()[random() % Methods().size()];
  } while (request.spec.method->make == nullptr);
  request.spec.batch_size = kBatchSize;
  request.start_step = static_cast<Index>(random() % 20);
  request.count = static_cast<Index>(random() % 60);
  request.shard.world_size = 1 + static_cast<Index>(random() % 2);
  request.shard.rank = static_cast<Index>(random() % request.shard.world_size);
  request.report_progress = true;
  return request;
}

std::string DrawDirectly(Engine& engine, const StreamRequest& request) {
  Computation computation = engine.NewComputation([] { return false; });
  const auto plan =
      PreparedPlan::Of(engine.registry().Find("steady"), request.spec, {}, computation);
  if (request.count == 0) return "";
  const Batches batches = plan->Draw(request.steps());
  RankSlicer slicer(batches, request.shard);
  return EncodeAsText(slicer, request.steps());
}

class EngineTest : public testing::Test {
 protected:
  EngineTest() {
    SetLogLevel(LogLevel::kError);
    Options options;
    options.threads = 3;
    options.state_dir = folder;
    engine.emplace(options);
    for (const char* name : {"steady", "changing"}) engine->registry().Put(name, MakeDataset(0));
  }
  ~EngineTest() override {
    engine.reset();
    std::filesystem::remove_all(folder);
  }

  const std::filesystem::path folder = absl::StrCat(testing::TempDir(), "engine-", getpid());
  std::optional<Engine> engine;
};

TEST_F(EngineTest, StreamsAreExactAmidCancellationsAndReplacements) {
  const auto train = [this](uint64_t seed) {
    std::mt19937_64 random(seed);
    for (int round = 0; round < 25; ++round) {
      const StreamRequest request = RandomRequest(random, "steady");
      Reader kept(*engine, request);
      StreamRequest endless = RandomRequest(random, "changing");
      endless.count.reset();
      Reader dropped(*engine, endless);
      for (uint64_t reads = random() % 3; reads > 0; --reads) dropped.Read();
      const std::jthread canceller([&] { dropped.Cancel(); });
      EXPECT_EQ(dropped.ReadToEnd()->reason(), Reason::kCancelled);
      EXPECT_FALSE(kept.ReadToEnd());
      EXPECT_EQ(kept.text(), DrawDirectly(*engine, request));
    }
  };
  const std::jthread administrator([this](const std::stop_token& stop) {
    for (uint64_t version = 0; !stop.stop_requested(); ++version) {
      engine->registry().Put("changing", MakeDataset(version % 3));
      engine->registry().ForgetRetired();
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  });
  std::vector<std::jthread> trainers;
  trainers.reserve(8);
  for (uint64_t seed = 0; seed < 8; ++seed) trainers.emplace_back(train, seed);
}

TEST_F(EngineTest, RanksAgreeOnEverySnapshot) {
  constexpr Index kRanks = 4;
  const auto train = [this](Index rank) {
    std::vector<std::string> snapshots;
    Round round{engine->registry().Find("steady"), "computation", 0, ""};
    for (; round.epoch < 8; ++round.epoch) {
      for (Index row = rank; row < 40; row += kRanks) {
        const std::array values = {static_cast<float>(row), static_cast<float>(round.epoch)};
        EXPECT_TRUE(
            engine->feedback().Add(round, Report::From(300, {2}, {&row, 1}, {&row, 1}, values)));
      }
      const Seal seal = engine->feedback().AwaitSeal(round, {rank, kRanks}, 10, 600, [] {});
      EXPECT_EQ(seal.reported_rows, 40);
      EXPECT_EQ(seal.lost_rows, 0);
      StreamRequest request;
      request.dataset = "steady";
      request.spec.method = &Methods().front();
      request.spec.batch_size = kBatchSize;
      request.signals = round.base_signals = snapshots.emplace_back(seal.signals);
      request.count = 5;
      request.shard = {rank, kRanks};
      EXPECT_FALSE(Reader(*engine, request).ReadToEnd());
    }
    return snapshots;
  };
  std::array<std::future<std::vector<std::string>>, kRanks - 1> others;
  for (Index rank = 1; rank < kRanks; ++rank) {
    others[rank - 1] = std::async(std::launch::async, train, rank);
  }
  const std::vector<std::string> snapshots = train(0);
  for (auto& other : others) EXPECT_EQ(other.get(), snapshots);
}

TEST_F(EngineTest, ADrainEndsEveryStreamWheneverItOpened) {
  std::promise<void> crowded;
  std::jthread opener([&] {
    std::mt19937_64 random(0);
    std::vector<std::unique_ptr<Reader>> readers;
    try {
      for (;;) {
        StreamRequest request = RandomRequest(random, "steady");
        request.count.reset();
        readers.push_back(std::make_unique<Reader>(*engine, request));
        if (readers.size() % 2 == 0) readers.back()->Read();
        if (readers.size() == 100) crowded.set_value();
      }
    } catch (const Error& error) {
      EXPECT_EQ(error.reason(), Reason::kShuttingDown);
    }
    for (const auto& reader : readers) {
      EXPECT_EQ(reader->ReadToEnd()->reason(), Reason::kShuttingDown);
    }
  });
  crowded.get_future().wait();
  engine->Drain(std::chrono::seconds(0));
  opener.join();
  engine.reset();
  EXPECT_EQ(MemoryBudget::Global().used(), 0);
}

}  // namespace
}  // namespace varibatch::server
