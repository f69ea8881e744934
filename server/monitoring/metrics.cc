#include "server/monitoring/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <optional>

#include "absl/synchronization/mutex.h"
#include "core/base/error.h"
#include "core/base/memory_budget.h"

namespace varibatch::server {
namespace {

using Counters = prometheus::Family<prometheus::Counter>;
using Gauges = prometheus::Family<prometheus::Gauge>;
using Histograms = prometheus::Family<prometheus::Histogram>;

prometheus::Labels ByMethod(std::string_view method) { return {{"method", std::string(method)}}; }

// Ten buckets from `least` seconds, each four times the one before.
prometheus::Histogram::BucketBoundaries Buckets(double least) {
  prometheus::Histogram::BucketBoundaries bounds = {least};
  while (bounds.size() < 10) bounds.push_back(4 * bounds.back());
  return bounds;
}

// A series whose value lives elsewhere.
prometheus::MetricFamily Reading(const char* name, prometheus::MetricType type, const char* help,
                                 Index value) {
  prometheus::ClientMetric metric;
  metric.gauge.value = metric.counter.value = static_cast<double>(value);
  return {absl::StrCat("varibatch_", name), help, type, {metric}};
}

}  // namespace

class Scraped : public prometheus::Collectable {
 public:
  void set_reader(std::function<Metrics::Readings()> read) {
    const absl::MutexLock lock(mutex_);
    read_ = std::move(read);
  }

  std::vector<prometheus::MetricFamily> Collect() const override {
    using enum prometheus::MetricType;
    const absl::MutexLock lock(mutex_);
    if (!read_) return {};
    const Metrics::Readings now = read_();
    const MemoryBudget& memory = MemoryBudget::Global();
    return {
        Reading("datasets", Gauge, "Datasets, damaged ones included.", now.datasets),
        Reading("damaged_datasets", Gauge, "Stored datasets that cannot be read.",
                now.damaged_datasets),
        Reading("memory_used_bytes", Gauge, "Memory counted against the limit.", memory.used()),
        Reading("memory_limit_bytes", Gauge, "The value of --max-memory.", memory.limit()),
        Reading("structures_prepared_total", Counter, "Structures built or loaded.",
                now.structures_made),
        Reading("structures_loaded_total", Counter, "Structures read from the state directory.",
                now.structures_loaded),
        Reading("log_lines_dropped_total", Counter, "Log lines that stderr did not take.",
                now.log_lines_dropped),
    };
  }

 private:
  mutable absl::Mutex mutex_;
  std::function<Metrics::Readings()> read_ ABSL_GUARDED_BY(mutex_);
};

struct Metrics::Series {
  template <typename Metric>
  prometheus::Family<Metric>& Add(prometheus::detail::Builder<Metric> builder, const char* name,
                                  const char* help) {
    return builder.Name(absl::StrCat("varibatch_", name)).Help(help).Register(*registry);
  }
  Counters& Counter(const char* name, const char* help) {
    return Add(prometheus::BuildCounter(), name, help);
  }
  Histograms& Histogram(const char* name, const char* help) {
    return Add(prometheus::BuildHistogram(), name, help);
  }

  std::shared_ptr<prometheus::Registry> registry = std::make_shared<prometheus::Registry>();
  std::shared_ptr<Scraped> scraped = std::make_shared<Scraped>();
  Counters& calls = Counter("calls_total", "Calls that have ended.");
  Counters& computed = Counter("batches_computed_total", "Global batches computed.");
  Counters& sent = Counter("batches_sent_total", "Batches sent, once for each rank.");
  Counters& filled = Counter("filled_rows_total", "Rows added because a method fell short.");
  Histograms& preparation = Histogram("preparation_seconds", "From a request to its plan.");
  Histograms& batch = Histogram("batch_seconds", "Time to compute a batch, by span of steps.");
  prometheus::Histogram& queue =
      Histogram("queue_seconds", "A stream's waits for a sampling thread.").Add({}, Buckets(1e-4));
  prometheus::Counter& stalls =
      Counter("stream_stalls_total", "Times that a reader took nothing for a second.").Add({});
  prometheus::Counter& evictions =
      Counter("structures_evicted_total", "Idle structures dropped for memory.").Add({});
  Gauges& streams = Add(prometheus::BuildGauge(), "streams", "Open streams.");
  std::optional<prometheus::Exposer> exposer;
};

Metrics::Metrics() : series_(std::make_unique<Series>()) { SetStreams(0, 0, 0); }
Metrics::~Metrics() = default;

std::string Metrics::Expose(const std::string& address) {
  const size_t colon = address.rfind(':');
  try {
    // The HTTP library would take a bare port to mean every interface.
    if (colon == std::string::npos) throw std::invalid_argument("no host");
    prometheus::Exposer& exposer = series_->exposer.emplace(address);
    exposer.RegisterCollectable(series_->registry);
    exposer.RegisterCollectable(series_->scraped);
    return absl::StrCat(address.substr(0, colon + 1), exposer.GetListeningPorts().at(0));
  } catch (const std::exception&) {
    Fail(Reason::kInvalidRequest, "cannot serve metrics on ", address,
         "; give --metrics-listen an IP address of this machine and a free port, as IP:PORT");
  }
}

void Metrics::Observe(std::function<Readings()> read) {
  series_->scraped->set_reader(std::move(read));
}

void Metrics::CallEnded(std::string_view rpc, std::string_view outcome) {
  series_->calls.Add({{"rpc", std::string(rpc)}, {"outcome", std::string(outcome)}}).Increment();
}

void Metrics::PlanPrepared(std::string_view method, double seconds) {
  series_->preparation.Add(ByMethod(method), Buckets(4e-3)).Observe(seconds);
}

void Metrics::BatchesComputed(std::string_view method, Index batches, Index filled_rows,
                              double seconds) {
  const prometheus::Labels labels = ByMethod(method);
  series_->computed.Add(labels).Increment(static_cast<double>(batches));
  series_->filled.Add(labels).Increment(static_cast<double>(filled_rows));
  series_->batch.Add(labels, Buckets(1e-5)).Observe(seconds / static_cast<double>(batches));
}

void Metrics::BatchesSent(std::string_view method, Index batches) {
  series_->sent.Add(ByMethod(method)).Increment(static_cast<double>(batches));
}

void Metrics::SamplerAwaited(double seconds) { series_->queue.Observe(seconds); }
void Metrics::StreamStalled() { series_->stalls.Increment(); }
void Metrics::StructureEvicted() { series_->evictions.Increment(); }

void Metrics::SetStreams(Index preparing, Index flowing, Index stalled) {
  for (const auto& [state, count] :
       {std::pair{"preparing", preparing}, {"flowing", flowing}, {"stalled", stalled}}) {
    series_->streams.Add({{"state", state}}).Set(static_cast<double>(count));
  }
}

}  // namespace varibatch::server
