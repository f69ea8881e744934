#include "server/monitoring/log.h"

#include <array>
#include <atomic>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace varibatch::server {
namespace {

std::atomic<LogLevel> least_level = LogLevel::kInfo;

}  // namespace

void SetLogLevel(LogLevel least) { least_level = least; }

void Log(LogLevel level, std::string_view event, std::initializer_list<LogField> fields) {
  if (level < least_level) return;
  constexpr std::array kLevelNames = {"info", "warning", "error"};
  nlohmann::ordered_json record;
  record["time"] = absl::FormatTime("%Y-%m-%d%ET%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone());
  record["level"] = kLevelNames[static_cast<size_t>(level)];
  record["event"] = event;
  for (const LogField& field : fields) {
    std::visit([&](auto value) { record[field.name] = value; }, field.value);
  }
  const std::string line =
      record.dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace) + '\n';
  std::fputs(line.c_str(), stderr);
}

}  // namespace varibatch::server
