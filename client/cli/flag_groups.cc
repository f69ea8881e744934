#include "client/cli/flag_groups.h"

#include "client/cli/option_flags.h"
#include "core/base/error.h"

namespace varibatch::cli {
namespace {

// Adds options under one heading of the help.
class Group {
 public:
  Group(CLI::App& command, std::string heading) : command_(command), heading_(std::move(heading)) {}

  template <typename T>
  CLI::Option* operator()(const std::string& name, T& value, const std::string& help) const {
    if constexpr (std::is_same_v<T, bool>) {
      return command_.add_flag(name, value, help)->group(heading_);
    } else {
      return command_.add_option(name, value, help)->group(heading_);
    }
  }

 private:
  CLI::App& command_;
  std::string heading_;
};

// All of a sampler's flags but its seed.
void AddMethodFlags(CLI::App& command, SamplerFlags& flags) {
  const Group add(command, "Sampler");
  add("--method", flags.method, "How batches are drawn")
      ->check(CLI::IsMember(MethodNames()))
      ->capture_default_str();
  add("-k,--batch-size", flags.batch_size, "Rows in a batch, over all ranks");
  add("--weights", flags.weights, "The weights that go with each batch")
      ->check(CLI::IsMember({"none", "unbiased", "quadrature"}));
  AddOptionFlags(command, "Sampler", flags.options);
  AddMixChangesFlag(command, flags.mix_changes)->group("Sampler");
  AddKernelFlags(command, flags.kernel);
  AddLabelWeightFlag(command, flags.kernel);
  AddTargetFlags(command, flags.target);
}

}  // namespace

void AddConnectionFlags(CLI::App& app, client::Options& options) {
  const Group add(app, "Connection (before or after the command)");
  add("--server", options.server, "HOST:PORT, or replicas separated by commas")
      ->envname("VARIBATCH_SERVER")
      ->capture_default_str();
  add("--tls", options.tls, "Use TLS")->envname("VARIBATCH_TLS");
  add("--tls-ca", options.tls_ca, "PEM file of authorities to trust")->envname("VARIBATCH_TLS_CA");
  add("--tls-cert", options.tls_cert, "PEM certificate, for mutual TLS")
      ->envname("VARIBATCH_TLS_CERT");
  add("--tls-key", options.tls_key, "PEM key of that certificate")->envname("VARIBATCH_TLS_KEY");
  add("--token-file", options.token_file, "File with a bearer token; or set VARIBATCH_TOKEN")
      ->envname("VARIBATCH_TOKEN_FILE");
  add("--trusted-network", options.trusted_network, "Send the token even without TLS")
      ->envname("VARIBATCH_TRUSTED_NETWORK");
  app.add_option_function<double>(
         "--retry-timeout",
         [&options](double seconds) {
           RequireRange("--retry-timeout", seconds, 0, INFINITY);
           options.retry_timeout = std::chrono::duration<double>(seconds);
         },
         "Seconds that an outage may last (default 60)")
      ->envname("VARIBATCH_RETRY_TIMEOUT")
      ->group(app.get_option("--server")->get_group());
}

void AddSourceFlags(CLI::App& command, DatasetSource& source) {
  command.add_option("features", source.features, "The features: a file, or a folder of shards")
      ->required();
  const Group add(command, "Data");
  add("--labels", source.labels, "A file with one label for each row");
  ReadOptions& options = source.options;
  add("--label-column", options.label_column, "Or their column: a name, a pattern or a position");
  for (CLI::Option* list :
       {add("--columns", options.columns, "The features, likewise; default: detect"),
        add("--drop-columns", options.drop_columns, "Columns to leave out")}) {
    list->delimiter(',')->allow_extra_args(false);
  }
  add("--keep-missing", options.keep_missing, "Keep NA, empty or -1 labels as classes");
  add("--standardize", options.standardize, "Scale each column to mean 0, deviation 1");
  add("--header", options.header, "Text: whether there is one; default: detect")
      ->type_name("YES|NO");
  add("--skip-lines", options.skip_lines, "Text: lines above the table; default: detect");
  add("--delimiter", options.delimiter, "Text: a mark, tab or space; default: detect");
  add("--decimal", options.decimal, "Text: . or , as the decimal mark; default: detect");
}

void AddAttributeFlags(CLI::App& command, ReadOptions& options) {
  const Group add(command, "Data");
  add("--attributes", options.attributes, "Columns to keep as attributes, not as features")
      ->delimiter(',')
      ->allow_extra_args(false);
  add("--no-features", options.no_features, "Read only the attributes and the labels");
}

void AddKernelFlags(CLI::App& command, KernelFlags& flags, const std::string& prefix) {
  const Group add(command, "Kernel");
  add(prefix + "kernel", flags.type, "How rows are compared")
      ->check(CLI::IsMember({"cosine", "linear", "rbf"}));
  add(prefix + "bandwidth", flags.bandwidth, "rbf: the l of exp(-|x-y|^2 / 2l^2)");
  add(prefix + "center", flags.center, "Subtract each column's mean first");
}

void AddLabelWeightFlag(CLI::App& command, KernelFlags& flags) {
  Group(command, "Kernel")("--label-weight", flags.label_weight, "How much labels count, 0 to 1");
}

void AddTargetFlags(CLI::App& command, TargetFlags& flags) {
  const Group add(command, "Target");
  auto* kind = add("--target", flags.kind, "The distribution that batches represent")
                   ->check(CLI::IsMember({"data", "balanced", "flat"}));
  add("--flat-bandwidth", flags.flat_bandwidth, "flat: the bandwidth of the density estimate");
  auto* file = add("--target-weights", flags.weights_file, "A .npy file with a weight for each row")
                   ->excludes(kind);
  add("--target-by", flags.attribute, "The attribute that has a weight for each row")
      ->excludes(kind, file);
}

void AddSamplerFlags(CLI::App& command, SamplerFlags& flags) {
  AddMethodFlags(command, flags);
  Group(command, "Sampler")("--seed", flags.seed, "Selects the random sequence");
}

void AddRowsFlags(CLI::App& command, SamplerFlags& flags) {
  const Group add(command, "Sampler");
  auto* rows = add("--rows", flags.rows, "The rows to draw from: 3,10:20 or a .npy file of them");
  add("--rows-mask", flags.rows_mask_file, "Or a .npy file with true or false for each row")
      ->excludes(rows);
}

void AddFeedbackFlag(CLI::App& command, SamplerFlags& flags) {
  Group(command, "Sampler")("--feedback", flags.feedback,
                            "herded_epochs: herd on the gradients of the epoch before");
}

SamplerFlags ParseMethod(const std::string& text) {
  SamplerFlags flags;
  CLI::App parser;
  parser.set_help_flag();
  AddMethodFlags(parser, flags);
  AddFeedbackFlag(parser, flags);
  try {
    parser.parse("--method " + text);
  } catch (const CLI::ParseError& error) {
    Fail(Reason::kInvalidRequest, "--method '", text, "': ", error.what());
  }
  return flags;
}

void AddTrainingFlags(CLI::App& command, TrainingFlags& flags) {
  AddSourceFlags(command, flags.source);
  const Group data(command, "Data");
  data("--attributes", flags.source.options.attributes, "Columns to keep as attributes")
      ->delimiter(',')
      ->allow_extra_args(false);
  data("--rows", flags.rows, "The only rows to use: 3,10:20 or a .npy file of them");
  auto* test = data("--test-features", flags.test_source.features, "Rows to evaluate on");
  data("--test-labels", flags.test_source.labels, "Their labels")->needs(test);
  data("--holdout", flags.holdout, "Or the share of the rows to hold out")->excludes(test);
  data("--dataset", flags.dataset, "The server's name for these rows; default: find or upload");
  const Group add(command, "Optimiser");
  auto* steps = add("--steps", flags.steps, "How many batches to train on");
  add("--epochs", flags.epochs, "Or how many passes over the rows")->excludes(steps);
  add("--learning-rate", flags.learning_rate, "At the first step");
  add("--adam", flags.adam, "Use Adam, and not plain gradient descent");
  add("--momentum", flags.momentum, "The decay of the gradients' moving average");
  add("--schedule", flags.schedule, "How the learning rate falls")
      ->check(CLI::IsMember({"constant", "linear", "cosine", "power"}));
}

void AddPairFlags(CLI::App& command, TrainingFlags& flags) {
  const Group add(command, "Data");
  auto* pairs = add("--pairs", flags.pairs_file, "For an embedding model: each row's partner")
                    ->excludes("--model");
  add("--test-pairs", flags.test_pairs_file, "The partners of the test rows")
      ->needs(pairs)
      ->needs("--test-features");
}

void AddSgdModelFlags(CLI::App& command, TrainingFlags& flags) {
  const Group add(command, "Model");
  add("--uncentered", flags.uncentered, "Train on the features without subtracting their mean");
  add("--hidden", flags.model.hidden, "Units in mlp's hidden layer, or in an embedding")
      ->capture_default_str();
  add("--clusters", flags.model.clusters, "kmeans: the number of centres")->capture_default_str();
}

void AddTopicFlags(CLI::App& command, TrainingFlags& flags) {
  const Group add(command, "Model");
  add("--topics", flags.model.topics, "lda: the number of topics")->capture_default_str();
  add("--alpha", flags.model.alpha, "lda: the prior on a document's topics")->capture_default_str();
  add("--eta", flags.model.eta, "lda: the prior on a topic's words")->capture_default_str();
  add("--vocabulary", flags.vocabulary_file, "lda: a file with each column's word on a line");
}

}  // namespace varibatch::cli
