#include <cstdlib>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "client/cli/commands.h"
#include "client/cli/flag_groups.h"
#include "client/cli/interruption.h"
#include "client/cli/option_flags.h"
#include "client/cli/terminal.h"
#include "core/flags/empty_flags.h"

namespace varibatch::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kUsageError = 2;

// Defines the commands, and holds what their flags are read into.
class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", VARIBATCH_VERSION);
    app_.require_subcommand(1)->fallthrough();
    app_.footer("Every command takes the connection flags of `varibatch --help`.");
    AddConnectionFlags(app_, options_);
    // Never a flag, which other users of the machine could read.
    if (const char* token = std::getenv("VARIBATCH_TOKEN")) options_.token = token;
    options_.on_retry = NoteRetry;
    options_.on_warning = [](const std::string& message) { Note("warning: " + message); };
    AddSample();
    AddSelect();
    AddDatasetCommands();
    AddUploadSignals();
    app_.add_subcommand("health", "Succeed if every replica is serving")->callback([this] {
      CheckHealth(options_);
    });
    AddTrain();
    AddCompare();
    AddDemo();
    AddInspect();
    AddEmbedding();
    AddTests();
  }

  int Run(int argc, char** argv) {
    try {
      RefuseEmptyFlags(app_);
      app_.parse(argc, argv);
      return 0;
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : kUsageError;
    }
  }

 private:
  static void NoteRetry(const client::Error& cause) {
    thread_local std::chrono::steady_clock::time_point next_note;
    ThrowIfInterrupted();
    if (std::chrono::steady_clock::now() < next_note) return;
    next_note = std::chrono::steady_clock::now() + std::chrono::seconds(15);
    Note(std::string("retrying: ") + cause.what());
  }

  template <typename Flags>
  CLI::App& Add(CLI::App& parent, const std::string& name, const std::string& help,
                void (*run)(const client::Options&, const Flags&), const Flags& flags) {
    return *parent.add_subcommand(name, help)->callback([=, this, &flags] {
      run(options_, flags);
    });
  }

  void AddData(CLI::App& command, DataFlags& data) {
    AddSourceFlags(command, data.source);
    AddAttributeFlags(command, data.source.options);
    command.get_option("features")->description("A dataset's name, or a file or ./folder");
    for (CLI::Option* option : command.get_options()) {
      if (option->get_group() != "Data") continue;
      option->each([&data, option](const std::string&) { data.reading_flag = option->get_name(); });
    }
    app_.get_option("--server")->each([&data](const std::string&) { data.names_server = true; });
  }

  void AddSample() {
    CLI::App& command = Add(app_, "sample", "Print batches as JSON lines", Sample, sample_);
    command.add_option("dataset", sample_.dataset, "The dataset's name")->required();
    auto* count = command.add_option("--count", sample_.count, "How many steps (default 1)");
    command.add_flag("--forever", sample_.forever, "Never end")->excludes(count);
    command.add_option("--start", sample_.start, "The first step");
    command.add_option("--rank", sample_.rank, "Which part of each batch to print");
    command.add_option("--world-size", sample_.world_size, "How many parts there are");
    command.add_option("--plan-id", sample_.plan_id, "Refuse any other plan");
    command.add_flag("--allow-plan-change", sample_.allow_plan_change, "Go on under another plan");
    command.add_flag("--mmd", sample_.mmd, "Add each batch's MMD to the target");
    AddSamplerFlags(command, sample_.sampler);
    AddRowsFlags(command, sample_.sampler);
    command.get_option("--batch-size")->required();
  }

  void AddSelect() {
    CLI::App& command =
        Add(app_, "select", "Print one set of rows, in the order chosen", Select, select_);
    SamplerFlags& sampler = select_.sampler;
    AddData(command, select_.data);
    command.add_option("--count", sampler.batch_size, "How many rows to choose")->required();
    command.add_option("--given", select_.given, "Rows that you have: 3,10:20 or a .npy file");
    command.add_flag("--counts", select_.counts, "Add how many rows each one is nearest to");
    command.add_option("--nearest", select_.nearest_file, "A .npy file for each row's nearest");
    sampler.method = "coverage";
    command.add_option("--method", sampler.method, "coverage, herding, sbq or dpp_map")
        ->check(CLI::IsMember(MethodNames()).description(""))
        ->capture_default_str();
    command.add_option("--seed", sampler.seed, "Selects the sample that stands in for the data");
    AddRowsFlags(command, sampler);
    AddOptionFlags(command, "Sampler", sampler.options, {"distinct", "distinct_across"});
    AddKernelFlags(command, sampler.kernel);
    AddLabelWeightFlag(command, sampler.kernel);
    AddTargetFlags(command, sampler.target);
  }

  void AddDatasetCommands() {
    CLI::App* list = app_.add_subcommand("datasets", "List, describe or delete datasets");
    list->require_subcommand(0, 1)->callback([this, list] {
      if (list->get_subcommands().empty()) ListDatasets(options_, dataset_);
    });
    CLI::App& describe = Add(*list, "describe", "Show one, by class", DescribeDataset, dataset_);
    CLI::App& remove = Add(*list, "delete", "Remove one", DeleteDataset, dataset_);
    CLI::App& upload = Add(app_, "upload", "Send a dataset to the server", UploadDataset, dataset_);
    upload.add_flag("--append", dataset_.append, "Add these rows after the dataset's own");
    CLI::App& load = Add(app_, "load", "Have the server read files under its --data-root",
                         LoadDataset, dataset_);
    for (CLI::App* command : {&describe, &remove, &upload, &load}) {
      command->add_option("name", dataset_.name, "The dataset's name")->required();
    }
    for (CLI::App* command : {list, &describe, &upload, &load}) {
      command->add_flag("--json", dataset_.json, "Print JSON");
    }
    for (CLI::App* command : {&upload, &load}) {
      AddSourceFlags(*command, dataset_.source);
      AddAttributeFlags(*command, dataset_.source.options);
    }
  }

  void AddUploadSignals() {
    CLI::App& command =
        Add(app_, "upload-signals", "Store signals and print their id", UploadSignals, dataset_);
    command.add_option("dataset", dataset_.name, "The dataset's name")->required();
    command
        .add_option("signals", dataset_.source.features, "A matrix with a row for each of its rows")
        ->required();
    command
        .add_option("--kind", dataset_.signal_kind,
                    "gradient (default), or for neighbors embedding")
        ->check(CLI::IsMember({"gradient", "embedding"}));
  }

  void AddTrain() {
    CLI::App& train = *app_.add_subcommand("train", "Train a model")->require_subcommand(1);
    svi_.training.model.kind = "lda";
    sgd_.training.model.kind = "softmax";
    CLI::App& sgd = Add(train, "sgd", "By stochastic gradient descent", Train, sgd_);
    sgd.add_option("--model", sgd_.training.model.kind, "What to train")
        ->check(CLI::IsMember({"softmax", "mlp", "kmeans"}))
        ->capture_default_str();
    AddSgdModelFlags(sgd, sgd_.training);
    AddFeedbackFlag(sgd, sgd_.sampler);
    CLI::App& svi = Add(train, "svi", "LDA, by stochastic variational inference", Train, svi_);
    AddTopicFlags(svi, svi_.training);
    for (const auto& [command, flags] : {std::pair{&sgd, &sgd_}, std::pair{&svi, &svi_}}) {
      AddTrainingFlags(*command, flags->training);
      AddSamplerFlags(*command, flags->sampler);
      command->add_option("--evaluations", flags->evaluations, "How many lines of metrics")
          ->capture_default_str();
      command->add_option("--output", flags->output_folder, "A folder to save the model in");
    }
    AddPairFlags(sgd, sgd_.training);
  }

  void AddCompare() {
    CLI::App& command = *app_.add_subcommand("compare", "Find out which method helps on your data");
    command.callback([this] {
      Compare(app_.count("--server") > 0 ? std::optional(options_) : std::nullopt, compare_);
    });
    AddTrainingFlags(command, compare_.training);
    command
        .add_option("--method", compare_.methods, "A method with its flags, in quotes; repeatable")
        ->allow_extra_args(false);
    command.add_option("--model", compare_.training.model.kind, "Default: what suits the data")
        ->check(CLI::IsMember({"softmax", "mlp", "kmeans", "lda"}));
    command.add_option("-k,--batch-size", compare_.batch_size, "Rows in a batch");
    command.add_option("--seeds", compare_.seeds, "Runs of each method")->capture_default_str();
    command.add_option("--seed", compare_.seed, "The first run's seed");
    command.add_option("--metric", compare_.metric, "What to tune for and judge by");
    command.add_option("--report", compare_.report_file, "The HTML page")->capture_default_str();
    command.add_option("--results", compare_.results_file, "A file for the figures, as JSON");
    AddSgdModelFlags(command, compare_.training);
    AddTopicFlags(command, compare_.training);
    AddPairFlags(command, compare_.training);
    auto* length =
        command.add_option("--length", compare_.length, "Measure padding: the column of lengths")
            ->excludes("--pairs", "--model", "--metric", "--test-features", "--holdout");
    command.add_option("--micro-batches", compare_.micro_batches, "The parts of a rank's step")
        ->needs(length);
    command.add_option("--world-size", compare_.world_size, "How many ranks share a step")
        ->needs(length);
  }

  void AddDemo() {
    CLI::App& command = *app_.add_subcommand("demo", "Show three savings on generated data");
    command.callback([this] { Demo(demo_); });
    command.add_option("--seed", demo_.seed, "Selects the data and the runs");
    command.add_option("--report", demo_.report_file, "The HTML page")->capture_default_str();
    command.add_option("--results", demo_.results_file, "A file for the figures, as JSON");
  }

  void AddInspect() {
    CLI::App& command = Add(app_, "inspect", "Measure a sampler's batches", Inspect, inspect_);
    AddData(command, inspect_.data);
    command.add_option("--batches", inspect_.batches, "How many batches to measure (default 200)");
    command.add_option("--marginals", inspect_.marginals_file,
                       "A .npy file for each row's marginal");
    command.add_flag("--json", inspect_.json, "Print JSON");
    AddSamplerFlags(command, inspect_.sampler);
    AddRowsFlags(command, inspect_.sampler);
    command.get_option("--batch-size")->required();
  }

  void AddEmbedding() {
    CLI::App& command =
        Add(app_, "embedding", "Evaluate the kernel mean embedding", EvaluateEmbedding, embedding_);
    command.add_option("dataset", embedding_.dataset, "The dataset's name")->required();
    auto* rows = command.add_option("--rows", embedding_.rows, "At rows: 3,10:20 or a .npy file");
    command.add_option("--points", embedding_.points_file, "At the rows of a file")->excludes(rows);
    AddKernelFlags(command, embedding_.kernel);
    AddLabelWeightFlag(command, embedding_.kernel);
    AddTargetFlags(command, embedding_.target);
  }

  void AddTests() {
    CLI::App& test = *app_.add_subcommand("test", "Run a kernel test")->require_subcommand(1);
    CLI::App& mmd = Add(test, "mmd", "Do two sets of rows differ?", TestMmd, test_);
    mmd.add_option("first", test_.first, "A dataset's name")->required();
    mmd.add_option("second", test_.second, "Another's; default: the same");
    mmd.add_option("--first-rows", test_.first_rows, "3,10:20 or a .npy file; default: all");
    mmd.add_option("--second-rows", test_.second_rows, "Likewise");
    CLI::App& hsic = Add(test, "hsic", "Do the features depend on something?", TestHsic, test_);
    hsic.add_option("dataset", test_.first, "A dataset's name")->required();
    hsic.add_option("other", test_.second, "Another's; default: the first one's labels");
    for (CLI::App* command : {&mmd, &hsic}) {
      command->add_option("--permutations", test_.permutations, "Default 999");
      command->add_option("--seed", test_.seed, "Selects the permutations");
      command->add_flag("--json", test_.json, "Print JSON");
      AddKernelFlags(*command, test_.kernel);
    }
    AddKernelFlags(hsic, test_.other_kernel, "--other-");
  }

  CLI::App app_{"The reference client of Varibatch, which streams diversified mini-batches.",
                "varibatch"};
  client::Options options_;
  SampleFlags sample_;
  SelectFlags select_;
  DatasetFlags dataset_;
  TrainFlags sgd_;
  TrainFlags svi_;
  CompareFlags compare_;
  DemoFlags demo_;
  InspectFlags inspect_;
  EmbeddingFlags embedding_;
  TestFlags test_;
};

}  // namespace
}  // namespace varibatch::cli

int main(int argc, char** argv) {
  namespace cli = varibatch::cli;
  // gRPC would log what the messages below already say.
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kError);
  try {
    return cli::CommandLine().Run(argc, argv);
  } catch (const cli::Interrupted& interrupted) {
    cli::EraseProgress();
    return 128 + interrupted.signal;
  } catch (const varibatch::client::Error& error) {
    const std::string reason = error.reason().empty() ? "" : " [" + error.reason() + "]";
    cli::Note(std::string("varibatch: ") + error.what() + reason);
  } catch (const std::exception& error) {
    cli::Note(std::string("varibatch: ") + error.what());
  }
  return cli::kFailure;
}
