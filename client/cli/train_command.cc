#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>

#include "client/cli/commands.h"
#include "client/cli/interruption.h"
#include "client/cli/messages.h"
#include "client/cli/served_dataset.h"
#include "client/cli/terminal.h"
#include "client/cli/training_setup.h"
#include "client/reference/train/descent.h"
#include "core/base/error.h"

namespace varibatch::cli {
namespace {

using Json = nlohmann::ordered_json;
using Clock = std::chrono::steady_clock;

constexpr int kModelFormatVersion = 1;
constexpr Index kTopWords = 10;

std::string Text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json MetricsLine(train::Model& model, Index step, Clock::duration training_time) {
  Json line = {{"step", step}, {"seconds", std::chrono::duration<double>(training_time).count()}};
  for (const auto& [name, value] : model.Evaluate()) {
    if (!std::isfinite(value)) {
      Fail(Reason::kInvalidRequest, "training diverged by step ", step, "; lower --learning-rate");
    }
    line[name] = value;
  }
  return line;
}

void AddTopWords(const train::Model& model, const std::vector<std::string>& vocabulary,
                 Json& line) {
  for (const train::Topic& topic : model.TopWords(kTopWords)) {
    Json& words = line["top_words"].emplace_back(Json::array());
    for (const train::WordShare& word : topic) words.push_back(vocabulary[word.column]);
  }
}

// Returns the id of the first batch's plan.
std::string Fit(const client::Client& client, const train::Sampling& sampling, train::Model& model,
                const train::OptimizerOptions& settings, Index evaluations,
                const std::vector<std::string>& vocabulary) {
  std::string plan_id;
  Clock::duration training_time{};
  Clock::time_point resumed = Clock::now();
  Descend(client, sampling, model, settings, [&](const v1::Batch& batch, const v1::Plan& plan) {
    ThrowIfInterrupted();
    const Index step = batch.step() + 1;
    if (step == 1) {
      NotePlan(plan);
      plan_id = plan.plan_id();
    }
    ShowProgress("training", static_cast<double>(step) / static_cast<double>(settings.steps));
    if (!train::EndsPart(step, settings.steps, evaluations)) return;
    training_time += Clock::now() - resumed;
    Json line = MetricsLine(model, step, training_time);
    if (step == settings.steps) AddTopWords(model, vocabulary, line);
    Print(Text(line));
    resumed = Clock::now();
  });
  return plan_id;
}

}  // namespace

void Train(const client::Options& options, const TrainFlags& flags) {
  TrainingFlags training = flags.training;
  if (!training.pairs_file.empty()) training.model.kind = "towers";
  CheckModel(training.model);
  const bool feedback = NeedsFeedback(flags.sampler, training.model);
  RequireRange("--evaluations", flags.evaluations, 1, 1'000'000);
  const train::Task task = ReadTask(training, training.model.kind == "lda" ? 0.1 : 0);
  const std::vector<std::string> vocabulary =
      ReadVocabulary(training, task.train->source_columns());
  const auto model = MakeModel(task, training.model, flags.sampler.seed);
  const Index batch_size = flags.sampler.batch_size.value_or(DefaultBatchSize(task));
  train::OptimizerOptions settings = ToOptimizer(training, task.train->rows(), batch_size);
  v1::SamplerSpec spec = ToSpec(flags.sampler);
  spec.set_batch_size(batch_size);
  const std::filesystem::path folder = flags.output_folder;
  if (!folder.empty()) {
    create_directories(folder);
    CheckWritable(folder / "model.json");
  }

  const client::Client client(options);
  const ServedDataset dataset(client, task, training.dataset);
  HoldLargeTarget(client, dataset.rows().dataset, *spec.mutable_target());
  // An epoch covers only the rows that can be drawn.
  v1::StreamBatchesRequest request = dataset.rows().Request(spec);
  request.set_count(0);
  const Index drawable = client.Batches(request, ShowPreparation).plan().drawable_rows();
  if (drawable > 0) settings = ToOptimizer(training, drawable, batch_size);
  const std::string plan_id = Fit(client, {dataset.rows(), spec, feedback, ShowPreparation}, *model,
                                  settings, flags.evaluations, vocabulary);

  if (folder.empty()) return;
  model->Save(folder);
  WriteText(folder / "model.json", Text({{"version", kModelFormatVersion},
                                         {"model", training.model.kind},
                                         {"classes", task.train->labels.names},
                                         {"steps", settings.steps},
                                         {"plan_id", plan_id}}));
  Note("saved the model in " + flags.output_folder);
}

}  // namespace varibatch::cli
