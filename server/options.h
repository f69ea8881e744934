#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "core/base/computation.h"
#include "core/base/thread_pool.h"
#include "core/io/read_dataset.h"
#include "server/access/security.h"
#include "server/monitoring/log.h"

namespace varibatch::server {

struct Limits {
  // Bytes. Unset: the MemoryBudget's default.
  std::optional<Index> memory;
  Index upload_bytes = Index{64} << 30;
  Index cache_bytes = Index{32} << 30;
  Index signals_bytes = Index{16} << 30;
  Index snapshots = 1'000;
  // For each job. Unset: a few in memory, and on disk as many as there is room for.
  std::optional<Index> past_rounds;
  Index datasets = 10'000;
  // Streams, uploads and statistics in progress.
  Index streams = 10'000;
  Index batch_size = 262'144;
  WorkLimits work;
};

struct NamedSource {
  std::string name;
  DatasetSource source;
};

// What the flags of the same names set; docs/server.md describes each.
struct Options {
  std::string listen = "127.0.0.1:50051";
  std::string metrics_listen;
  NamedSource dataset;
  std::filesystem::path config;
  std::filesystem::path state_dir;
  std::filesystem::path data_root;
  int threads = UsableCores();
  int drain_seconds = 8;
  int job_idle_seconds = 600;
  LogLevel log_level = LogLevel::kInfo;
  Limits limits;
  Security security;
};

}  // namespace varibatch::server
