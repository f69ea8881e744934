#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/types.h"

namespace varibatch::server {

// The server's Prometheus metrics. No label holds a user's text, so the number of series is
// bounded. Thread-safe.
class Metrics {
 public:
  // What is read at the moment of a scrape.
  struct Readings {
    Index datasets = 0;
    Index damaged_datasets = 0;
    // Built or loaded.
    Index structures_made = 0;
    Index structures_loaded = 0;
    Index log_lines_dropped = 0;
  };

  Metrics();
  ~Metrics();

  // Serves /metrics over HTTP. Returns the address with its real port.
  std::string Expose(const std::string& address);
  void Observe(std::function<Readings()> read);

  // `outcome` is OK or a reason's name.
  void CallEnded(std::string_view rpc, std::string_view outcome);
  void PlanPrepared(std::string_view method, double seconds);
  void BatchesComputed(std::string_view method, Index batches, Index filled_rows, double seconds);
  void BatchesSent(std::string_view method, Index batches);
  void SamplerAwaited(double seconds);
  void StreamStalled();
  void SetStreams(Index preparing, Index flowing, Index stalled);
  void StructureEvicted();

 private:
  struct Series;
  std::unique_ptr<Series> series_;
};

}  // namespace varibatch::server
