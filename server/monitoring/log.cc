#include "server/monitoring/log.h"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <deque>
#include <nlohmann/json.hpp>
#include <thread>

#include "absl/base/no_destructor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace varibatch::server {
namespace {

std::atomic<LogLevel> least_level = LogLevel::kInfo;

std::string LineOf(LogLevel level, std::string_view event, std::initializer_list<LogField> fields) {
  constexpr std::array kLevelNames = {"info", "warning", "error"};
  nlohmann::ordered_json record;
  record["time"] = absl::FormatTime("%Y-%m-%d%ET%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone());
  record["level"] = kLevelNames[static_cast<size_t>(level)];
  record["event"] = event;
  for (const LogField& field : fields) {
    std::visit([&](auto value) { record[field.name] = value; }, field.value);
  }
  return record.dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace) +
         '\n';
}

bool WriteWhole(std::string_view rest) {
  while (!rest.empty()) {
    pollfd log{STDERR_FILENO, POLLOUT, 0};
    const ssize_t written = write(STDERR_FILENO, rest.data(), rest.size());
    if (written >= 0) {
      rest.remove_prefix(written);
    } else if (errno == EAGAIN) {
      poll(&log, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

// Lines wait here for a thread of their own, so that a stalled reader of stderr stalls only that.
class LogQueue {
 public:
  static LogQueue& Get() {
    static absl::NoDestructor<LogQueue> queue;
    return *queue;
  }
  LogQueue() {
    std::thread writer([this] { WriteForEver(); });
    pthread_setname_np(writer.native_handle(), "log");
    writer.detach();
  }

  void Add(std::string line) {
    constexpr size_t kMostBytes = size_t{1} << 20;
    const absl::MutexLock lock(mutex_);
    if (bytes_ >= kMostBytes) {
      ++dropped_;
      return;
    }
    bytes_ += line.size();
    lines_.push_back(std::move(line));
    changed_.SignalAll();
  }

  void Flush() {
    const absl::Time deadline = absl::Now() + absl::Milliseconds(250);
    const absl::MutexLock lock(mutex_);
    while (bytes_ > 0 && !changed_.WaitWithDeadline(&mutex_, deadline)) continue;
  }

  int64_t dropped() const { return dropped_; }

 private:
  bool IsEmpty() {
    const absl::MutexLock lock(mutex_);
    return lines_.empty();
  }

  [[noreturn]] void WriteForEver() {
    for (int64_t told = 0;;) {
      absl::ReleasableMutexLock lock(mutex_);
      while (lines_.empty()) changed_.Wait(&mutex_);
      const std::string line = std::move(lines_.front());
      lines_.pop_front();
      lock.Release();
      if (!WriteWhole(line)) ++dropped_;
      if (const int64_t all = dropped_; all > told && IsEmpty()) {
        const bool said =
            WriteWhole(LineOf(LogLevel::kWarning, "log_lines_dropped", {{"lines", all - told}}));
        if (said) told = all;
      }
      const absl::MutexLock written(mutex_);
      bytes_ -= line.size();
      changed_.SignalAll();
    }
  }

  absl::Mutex mutex_;
  absl::CondVar changed_;
  std::deque<std::string> lines_ ABSL_GUARDED_BY(mutex_);
  // With the line that is being written.
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::atomic<int64_t> dropped_ = 0;
};

}  // namespace

void SetLogLevel(LogLevel least) { least_level = least; }

void Log(LogLevel level, std::string_view event, std::initializer_list<LogField> fields) {
  if (level >= least_level) LogQueue::Get().Add(LineOf(level, event, fields));
}

void FlushLog() { LogQueue::Get().Flush(); }

int64_t DroppedLogLines() { return LogQueue::Get().dropped(); }

}  // namespace varibatch::server
