#include <algorithm>
#include <cmath>

#include "client/cli/commands.h"
#include "client/cli/comparing.h"
#include "client/cli/local_server.h"
#include "client/cli/report_files.h"
#include "client/cli/training_setup.h"
#include "client/reference/compare/wording.h"
#include "client/reference/report/python_lines.h"
#include "client/reference/report/report.h"
#include "core/base/error.h"

namespace varibatch::cli {
namespace {

// Word counts are whole, never negative, and mostly zero; pixels are whole but fuller.
bool LooksLikeCounts(const Dataset& data) {
  const std::vector<Index> rows = train::SomeRows(data, 1000);
  std::vector<train::Entry> entries;
  Index nonzeros = 0;
  for (const Index row : rows) {
    train::ReadNonzeros(data, row, entries);
    nonzeros += std::ssize(entries);
    for (const train::Entry& entry : entries) {
      if (entry.value < 0 || entry.value != std::floor(entry.value)) return false;
    }
  }
  return 4 * nonzeros < std::ssize(rows) * data.source_columns();
}

std::string DefaultModel(const train::Task& task) {
  if (task.train_partners != nullptr) return "towers";
  if (!task.train->labels.empty()) return "softmax";
  return LooksLikeCounts(*task.train) ? "lda" : "kmeans";
}

train::Task ReadLengths(TrainingFlags training, const std::string& column) {
  ReadOptions& options = training.source.options;
  options.no_features = true;
  if (std::ranges::count(options.attributes, column) == 0) options.attributes.push_back(column);
  return ReadTask(training, 0);
}

// Prints the verdict, and returns the results as JSON.
std::string CompareOn(const client::Client& client, const report::Subject& subject,
                      const CompareFlags& flags) {
  const compare::Comparison comparison = flags.length.empty()
                                             ? CompareTraining(client, subject.task, flags)
                                             : ComparePadding(client, subject.task, flags);
  const compare::Verdict verdict = Judge(comparison);
  Print(Setting(comparison));
  PrintTable(verdict.table);
  Print("");
  PrintParagraph(verdict.recommendation);
  const auto lines = report::PythonLines(comparison, *verdict.choice, subject.name);
  if (!lines.empty()) Print("");
  for (const std::string& line : lines) Print(line);
  Print("");
  return ResultsJson(subject, comparison, verdict);
}

}  // namespace

void Compare(std::optional<client::Options> options, CompareFlags flags) {
  TrainingFlags& training = flags.training;
  CheckModel(training.model);
  RequireRange("--seeds", flags.seeds, 2, 1000);
  const ReportFiles files(flags.report_file, flags.results_file);
  const bool trains = flags.length.empty();
  const train::Task task = trains ? ReadTask(training, 0.2) : ReadLengths(training, flags.length);
  if (trains && training.model.kind.empty()) training.model.kind = DefaultModel(task);
  const std::filesystem::path& file = training.source.features;
  const report::Subject subject{file.filename(),
                                training.dataset.empty() ? NameOf(file) : training.dataset, task,
                                ReadVocabulary(training, task.train->source_columns())};

  std::optional<LocalServer> server;
  if (!options) options = {.server = server.emplace().address(), .retry_timeout = {}};
  files.Write(CompareOn(client::Client(*options), subject, flags));
}

}  // namespace varibatch::cli
