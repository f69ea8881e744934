#include "client/cli/training_setup.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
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

train::Task Split(const TrainingFlags& flags, double usual_holdout) {
  ReadReport report;
  auto data = ReadAndReport(flags.source, &report);
  if (!flags.test_source.features.empty()) {
    // The test files are read as the training files are.
    DatasetSource test = flags.source;
    test.features = flags.test_source.features;
    test.labels = flags.test_source.labels;
    test.like = &report;
    return {std::move(data), ReadAndReport(test)};
  }
  const double share = flags.holdout.value_or(flags.dataset.empty() ? usual_holdout : 0);
  RequireRange("--holdout", share, 0, 0.9);
  return train::Task::HoldOut(std::move(data), share);
}

}  // namespace

train::Task ReadTask(const TrainingFlags& flags, double usual_holdout) {
  train::Task task = Split(flags, usual_holdout);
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
  const double rate = flags.learning_rate.value_or(0.5);
  RequireRange("--learning-rate", rate, 1e-12, svi ? 1 : 1e12);
  RequireRange("--momentum", flags.momentum, 0, 0.999);
  const std::string usual_schedule = svi ? "power" : "linear";
  return {steps, rate, flags.momentum, flags.schedule.empty() ? usual_schedule : flags.schedule};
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
