#include "server/streaming/fair_pool.h"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <future>

#include "absl/cleanup/cleanup.h"
#include "core/base/error.h"
#include "core/base/memory_budget.h"
#include "core/base/turn.h"

namespace varibatch::server {
namespace {

auto NewAccount(Lane lane) { return std::make_shared<FairPool::Account>(lane); }

// Taking turns would give the cheap account a twenty-first of the time.
TEST(FairPool, SharesTimeAndNotTurns) {
  const std::array costs = {0.0005, 0.01};
  const std::array accounts = {NewAccount(Lane::kQuick), NewAccount(Lane::kQuick)};
  std::array<std::atomic<double>, 2> seconds{};
  std::atomic<int> costly_turns = 0;
  std::function<void(int)> submit;
  {
    FairPool pool(1);
    submit = [&](int who) {
      pool.Submit(accounts[who], [&, who](Scratch& /*scratch*/) {
        if (costly_turns >= 10) return;
        costly_turns += who;
        const double start = ThreadSeconds();
        submit(who);
        while (ThreadSeconds() - start < costs[who]) continue;
        seconds[who] += ThreadSeconds() - start;
      });
    };
    submit(1);
    submit(0);
  }
  EXPECT_GT(seconds[0], seconds[1] / 3);
  EXPECT_GT(seconds[1], seconds[0] / 3);
}

// The first task goes on until the second has run, calling `meanwhile`.
bool SecondGetsTheOnlyTurn(Lane first, Lane second, void (*meanwhile)()) {
  std::atomic<bool> ended = false;
  std::promise<void> ran;
  FairPool pool(1);
  pool.Submit(NewAccount(first), [&](Scratch& /*scratch*/) {
    while (!ended) meanwhile();
  });
  pool.Submit(NewAccount(second), [&](Scratch& /*scratch*/) { ran.set_value(); });
  const auto status = ran.get_future().wait_for(std::chrono::seconds(30));
  ended = true;
  return status == std::future_status::ready;
}

TEST(FairPool, NoTaskKeepsTheOnlyTurn) {
  for (const Lane first : kLanes) {
    for (const Lane second : kLanes) {
      EXPECT_TRUE(SecondGetsTheOnlyTurn(first, second, Turn::Offer));
      EXPECT_TRUE(SecondGetsTheOnlyTurn(first, second, Turn::GiveUp));
      EXPECT_TRUE(SecondGetsTheOnlyTurn(first, second, [] {}));
    }
  }
}

TEST(Workspaces, AreFewerWhenMemoryIsShortButNeverNone) {
  constexpr Index kBytes = 1000;
  MemoryBudget& budget = MemoryBudget::Global();
  const absl::Cleanup restore = [&, limit = budget.limit()] { budget.set_limit(limit); };
  const Index idle = budget.used();
  budget.set_limit(idle + 5 * kBytes / 2);
  Workspaces workspaces(8);
  {
    const std::array streams = {workspaces.Admit(Lane::kQuick, kBytes / 2),
                                workspaces.Admit(Lane::kQuick, kBytes),
                                workspaces.Admit(Lane::kQuick, kBytes)};
    EXPECT_EQ(budget.used(), idle + kBytes);
    EXPECT_THROW(workspaces.Admit(Lane::kSlow, 2 * kBytes), Error);
    auto reserved = workspaces.TryLease(Lane::kQuick);
    auto borrowed = workspaces.TryLease(Lane::kQuick);
    EXPECT_TRUE(reserved && borrowed);
    EXPECT_FALSE(workspaces.TryLease(Lane::kQuick));

    const auto upload = ReserveMemory(3 * kBytes / 2);
    reserved = borrowed = nullptr;
    EXPECT_FALSE(budget.overdrawn());
    reserved = workspaces.TryLease(Lane::kQuick);
    EXPECT_TRUE(reserved);
    EXPECT_FALSE(workspaces.TryLease(Lane::kQuick));
  }
  EXPECT_EQ(budget.used(), idle);
}

}  // namespace
}  // namespace varibatch::server
