#include "client/cli/training_setup.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "client/cli/messages.h"
#include "client/cli/reading.h"
#include "client/cli/terminal.h"
#include "core/base/error.h"

namespace varibatch::cli {
namespace {

constexpr Index kMostSteps = 1'000'000'000;

[[noreturn]] void FailOnFile(const std::filesystem::path& path, std::string_view action) {
  Fail(Reason::kInvalidRequest, path.string(), ": cannot be ", action, " (",
       std::generic_category().message(errno), "); check the path and its permissions");
}

// How the training files were read. The test files are read likewise.
struct ExampleReports {
  ReadReport data;
  ReadReport partners;
};

train::Examples ReadExamples(DatasetSource source, const std::string& pairs_file,
                             ExampleReports& reports, const ExampleReports* like) {
  source.like = like == nullptr ? nullptr : &like->data;
  train::Examples examples{ReadAndReport(source, &reports.data)};
  if (pairs_file.empty()) return examples;
  // The flags that choose columns are for the first file.
  examples.partners = ReadAndReport({.features = pairs_file,
                                     .labels = {},
                                     .options = {.standardize = source.options.standardize},
                                     .like = like == nullptr ? nullptr : &like->partners},
                                    &reports.partners);
  if (examples.partners->rows() != examples.data->rows()) {
    Fail(Reason::kInvalidData, pairs_file, ": has ", examples.partners->rows(), " partners for ",
         examples.data->rows(), " rows; give one for each row, in the same order");
  }
  return examples;
}

Buffer<Index> ChosenRows(const std::string& text, Index rows) {
  if (text.empty()) return Iota(rows);
  auto chosen = Buffer<Index>::CopyOf(ToRows(text));
  std::ranges::sort(chosen);
  if (chosen.empty() || chosen[chosen.size() - 1] >= rows ||
      std::ranges::adjacent_find(chosen) != chosen.end()) {
    Fail(Reason::kInvalidRequest, "--rows must name rows from 0 to ", rows - 1, ", each once");
  }
  return chosen;
}

train::Task ReadAndSplit(const TrainingFlags& flags, double usual_holdout) {
  const bool has_test = !flags.test_source.features.empty();
  if (has_test && !flags.pairs_file.empty() && flags.test_pairs_file.empty()) {
    Fail(Reason::kInvalidRequest, "the test rows have no partners; give --test-pairs");
  }
  ExampleReports reports;
  const train::Examples all = ReadExamples(flags.source, flags.pairs_file, reports, nullptr);
  train::Examples test;
  if (has_test) {
    DatasetSource source = flags.source;
    source.features = flags.test_source.features;
    source.labels = flags.test_source.labels;
    ExampleReports unused;
    test = ReadExamples(source, flags.test_pairs_file, unused, &reports);
  }
  const double share =
      flags.holdout.value_or(flags.dataset.empty() && !has_test ? usual_holdout : 0);
  RequireRange("--holdout", share, 0, 0.9);
  const Buffer<Index> rows = ChosenRows(flags.rows, all.data->rows());
  return train::Task::Of(all, train::HoldOut(*all.data, rows, share), std::move(test));
}

}  // namespace

train::Task ReadTask(const TrainingFlags& flags, double usual_holdout) {
  train::Task task = ReadAndSplit(flags, usual_holdout);
  if (!task.train->has_features()) return task;
  if (flags.uncentered) task.standardizer = train::Standardizer(*task.train, false);
  Note(absl::StrCat("training on ", task.train->rows(), " rows of ", task.train->source_columns(),
                    " columns; ", task.test == nullptr ? 0 : task.test->rows(), " rows held out"));
  return task;
}

Index DefaultBatchSize(const train::Task& task) {
  return std::clamp<Index>(task.train->rows() / 10, 1, 100);
}

void CheckModel(const train::ModelOptions& model) {
  RequireRange("--hidden", model.hidden, 1, 65'536);
  RequireRange("--topics", model.topics, 1, 65'536);
  RequireRange("--alpha", model.alpha, 0.005, 1000);
  RequireRange("--eta", model.eta, 1e-6, 1000);
}

bool NeedsFeedback(const SamplerFlags& sampler, const train::ModelOptions& model) {
  if (sampler.method == "neighbors" && model.matches_pairs()) return true;
  if (!sampler.feedback && !sampler.options.contains("focus")) return false;
  if (sampler.method == "herded_epochs" && model.classifies()) return true;
  Fail(Reason::kInvalidRequest, sampler.feedback ? "--feedback" : "--focus",
       " is for herded_epochs with the model softmax or mlp; use those or leave it out");
}

train::OptimizerOptions ToOptimizer(const TrainingFlags& flags, Index rows, Index batch_size) {
  RequireRange("--batch-size", batch_size, 1, rows);
  const auto steps_per_epoch = static_cast<double>(CeilDiv(rows, batch_size));
  Index steps = flags.steps.value_or(std::llround(std::clamp(3 * steps_per_epoch, 300.0, 3000.0)));
  if (flags.epochs) {
    RequireRange("--epochs", *flags.epochs, 1 / steps_per_epoch, kMostSteps / steps_per_epoch);
    steps = std::llround(*flags.epochs * steps_per_epoch);
  }
  RequireRange("--steps", steps, 1, kMostSteps);
  const bool svi = flags.model.kind == "lda";
  if (svi && flags.adam) {
    Fail(Reason::kInvalidRequest, "lda follows the natural gradient; leave --adam out");
  }
  const double rate = flags.learning_rate.value_or(flags.adam ? 0.01 : 0.5);
  RequireRange("--learning-rate", rate, 1e-12, svi ? 1 : 1e12);
  const double momentum = flags.momentum.value_or(flags.adam ? 0.9 : 0);
  RequireRange("--momentum", momentum, 0, 0.999);
  const std::string usual_schedule = svi ? "power" : "linear";
  return {steps, rate, momentum, flags.schedule.empty() ? usual_schedule : flags.schedule,
          flags.adam};
}

std::vector<std::string> ReadVocabulary(const TrainingFlags& flags, Index columns) {
  std::vector<std::string> words;
  if (flags.model.kind != "lda") return words;
  if (flags.vocabulary_file.empty()) {
    for (Index column = 0; column < columns; ++column) words.push_back(absl::StrCat(column));
    return words;
  }
  std::ifstream file(flags.vocabulary_file);
  if (!file) FailOnFile(flags.vocabulary_file, "read");
  for (std::string line; std::getline(file, line);) {
    words.emplace_back(absl::StripAsciiWhitespace(absl::StripPrefix(line, "\xef\xbb\xbf")));
  }
  while (std::ssize(words) > columns && words.back().empty()) words.pop_back();
  if (std::ssize(words) != columns) {
    Fail(Reason::kInvalidData, flags.vocabulary_file, ": has ", words.size(), " lines for ",
         columns, " columns; give one word for each column");
  }
  return words;
}

void CheckWritable(const std::filesystem::path& path) {
  const bool existed = exists(symlink_status(path));
  if (!std::ofstream(path, std::ios::app)) FailOnFile(path, "written");
  if (!existed) std::filesystem::remove(path);
}

void WriteText(const std::filesystem::path& path, std::string_view text) {
  std::ofstream file(path);
  file << text;
  file.close();
  if (!file) FailOnFile(path, "written");
}

}  // namespace varibatch::cli
