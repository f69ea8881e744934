#include "server/flags.h"

#include <CLI/CLI.hpp>
#include <limits>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "core/flags/empty_flags.h"

namespace varibatch::server {
namespace {

// Adds a flag together with its variable: --state-dir is also VARIBATCH_STATE_DIR.
template <typename T>
CLI::Option* Add(CLI::App& app, const std::string& name, const char* type, T& value,
                 const char* help) {
  const std::string variable = absl::AsciiStrToUpper(absl::StrReplaceAll(name, {{"-", "_"}}));
  return app.add_option("--" + name, value, help)
      ->envname("VARIBATCH_" + variable)
      ->type_name(type)
      ->capture_default_str();
}

CLI::Validator Positive() {
  return CLI::Range(1.0, std::numeric_limits<double>::max()).description("");
}

void AddDatasetFlags(CLI::App& app, Options& options) {
  app.option_defaults()->group("Datasets");
  DatasetSource& source = options.dataset.source;
  CLI::Option* dataset = Add(app, "dataset", "FILE", source.features, "Features to serve");
  Add(app, "name", "NAME", options.dataset.name, "Its name; default: the file's, less extension")
      ->needs(dataset);
  Add(app, "labels", "FILE", source.labels, "One label for each row")->needs(dataset);
  Add(app, "config", "FILE", options.config, "JSON that lists datasets to serve");
  Add(app, "state-dir", "DIR", options.state_dir, "Keep uploads and prepared structures here");
  Add(app, "data-root", "DIR", options.data_root, "Let clients load the files under this folder");
}

void AddReadingFlags(CLI::App& app, ReadOptions& options) {
  app.option_defaults()->group("Reading --dataset (a COL is a name, a pattern or a position)");
  for (CLI::Option* flag : {
           Add(app, "label-column", "COL", options.label_column,
               "The column that holds the labels"),
           Add(app, "columns", "COL,...", options.columns, "The features; default: detect")
               ->delimiter(','),
           Add(app, "drop-columns", "COL,...", options.drop_columns, "Columns to leave out")
               ->delimiter(','),
           Add(app, "attributes", "COL,...", options.attributes, "Columns to keep as attributes")
               ->delimiter(','),
           app.add_flag("--no-features", options.no_features, "Read only attributes and labels")
               ->envname("VARIBATCH_NO_FEATURES"),
           app.add_flag("--keep-missing", options.keep_missing,
                        "Keep NA, empty or -1 labels as classes")
               ->envname("VARIBATCH_KEEP_MISSING"),
           app.add_flag("--standardize", options.standardize,
                        "Scale each column to mean 0, deviation 1")
               ->envname("VARIBATCH_STANDARDIZE"),
           Add(app, "header", "YES|NO", options.header,
               "Text: whether there is one; default: detect"),
           Add(app, "skip-lines", "N", options.skip_lines,
               "Text: lines above the table; default: detect"),
           Add(app, "delimiter", "MARK", options.delimiter,
               "Text: a mark, tab or space; default: detect"),
           Add(app, "decimal", "MARK", options.decimal,
               "Text: . or , as the decimal mark; default: detect"),
       }) {
    flag->default_str("")->needs("--dataset");
  }
}

void AddLimitFlags(CLI::App& app, Limits& limits) {
  app.option_defaults()->group("Limits (a SIZE is bytes, or has a unit: 512MiB, 16GB)");
  const auto add_size = [&app](const char* name, auto& value, const char* help) {
    return Add(app, name, "SIZE", value, help)
        ->transform(CLI::AsSizeValue(true).description(""))
        ->check(Positive());
  };
  add_size("max-memory", limits.memory,
           "For data, structures and streams; default: 4/5 of all memory");
  add_size("max-upload-size", limits.upload_bytes, "Features in one upload")->default_str("64GiB");
  add_size("max-cache-size", limits.cache_bytes, "Prepared structures in the state directory")
      ->default_str("32GiB");
  add_size("max-signals-size", limits.signals_bytes, "Snapshots of signals; as much for reports")
      ->default_str("16GiB");
  const auto add_count = [&app](const char* name, auto& value, const char* help) {
    Add(app, name, "N", value, help)->check(Positive());
  };
  add_count("max-datasets", limits.datasets, "Datasets");
  add_count("max-snapshots", limits.snapshots,
            "Snapshots of signals; as many rounds and live jobs");
  add_count("max-past-rounds", limits.past_rounds,
            "Rounds that a job keeps; default: 16, or with --state-dir all");
  add_count("max-streams", limits.streams, "Streams, uploads and statistics at once");
  add_count("max-batch-size", limits.batch_size, "Rows in a global batch");
  add_count("max-work", limits.work.request, "Multiply-adds in one stage of a request");
  add_count("max-batch-work", limits.work.batch, "Multiply-adds in one batch");
}

void AddSecurityFlags(CLI::App& app, Security& security) {
  app.option_defaults()->group("Security");
  CLI::Option* cert =
      Add(app, "server-cert", "FILE", security.server_cert, "Serve TLS with this PEM chain");
  CLI::Option* key = Add(app, "server-key", "FILE", security.server_key, "Its private key");
  cert->needs(key);
  key->needs(cert);
  Add(app, "client-ca", "FILE", security.client_ca, "Require client certificates from this CA")
      ->needs(cert);
  Add(app, "access-tokens", "FILE", security.access_tokens,
      "Require a token; each line has a role, a token and any patterns of dataset names");
  Add(app, "default-token", "FILE", security.default_token,
      "Without other protection, require this admin token; it is made if it is absent");
  app.add_flag("--trusted-network", security.trusted_network,
               "Let anyone who can connect do anything")
      ->envname("VARIBATCH_TRUSTED_NETWORK");
}

}  // namespace

std::optional<int> ParseFlags(int argc, char** argv, Options& options) {
  CLI::App app("Streams diversified mini-batches to trainers over gRPC.", "varibatch-server");
  app.set_version_flag("--version", VARIBATCH_VERSION);
  Add(app, "listen", "HOST:PORT", options.listen,
      "Where to serve, or unix:PATH; port 0 picks a free one");
  Add(app, "metrics-listen", "HOST:PORT", options.metrics_listen, "Serve Prometheus /metrics");
  Add(app, "threads", "N", options.threads, "Threads that compute batches")
      ->check(CLI::Range(1, 1024).description(""));
  Add(app, "drain-seconds", "N", options.drain_seconds, "Time for uploads to end after SIGTERM")
      ->check(CLI::Range(0, 86'400).description(""));
  Add(app, "job-idle-seconds", "N", options.job_idle_seconds,
      "How long a silent job's signals and own datasets are kept")
      ->check(CLI::Range(0, 30 * 86'400).description(""));
  const std::map<std::string, LogLevel> levels = {
      {"info", LogLevel::kInfo}, {"warning", LogLevel::kWarning}, {"error", LogLevel::kError}};
  std::string level = "info";
  Add(app, "log-level", "LEVEL", level, "The least that is logged")->check(CLI::IsMember(levels));
  AddDatasetFlags(app, options);
  AddReadingFlags(app, options.dataset.source.options);
  AddLimitFlags(app, options.limits);
  AddSecurityFlags(app, options.security);
  try {
    RefuseEmptyFlags(app);
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  options.log_level = levels.at(level);
  if (options.dataset.name.empty()) options.dataset.name = NameOf(options.dataset.source.features);
  return std::nullopt;
}

}  // namespace varibatch::server
