#include "server/streaming/fair_pool.h"

#include <gtest/gtest.h>

#include <array>

namespace varibatch::server {
namespace {

// Taking turns would give the cheap account a twenty-first of the time.
TEST(FairPool, SharesTimeAndNotTurns) {
  const std::array costs = {0.0005, 0.01};
  const std::array accounts = {std::make_shared<FairPool::Account>(),
                               std::make_shared<FairPool::Account>()};
  std::array<double, 2> seconds{};
  int costly_turns = 0;
  std::function<void(int)> submit;
  {
    FairPool pool(1);
    submit = [&](int who) {
      pool.Submit(accounts[who], [&, who] {
        if (costly_turns == 10) return;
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

}  // namespace
}  // namespace varibatch::server
