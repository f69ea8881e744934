#include "core/prepare/label_weight.h"

#include <vector>

#include "core/kernel/sketch.h"
#include "core/plan/method.h"
#include "core/simd/permutation.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

// The trial draws several pools from many more rows, since a pool's own error counts too.
constexpr Index kTrialRows = 32768;
constexpr Index kMostTrialBatches = 128;
constexpr Index kLargestTrialBatch = 512;

// Whether four fifths of the rows are in classes that have so many rows of each batch.
bool ClassesAreLarge(const Labels& labels, Index batch_size, Index rows_each) {
  Index rows = 0;
  for (const Index size : labels.sizes)
    rows += size * batch_size >= rows_each * labels.classes.size() ? size : 0;
  return 5 * rows >= 4 * labels.classes.size();
}

// Some rows' sketches and labels.
std::shared_ptr<const Dataset> TrialDataset(const Dataset& dataset, const Sketch& sketch,
                                            Index rows) {
  const Permutation order(dataset.rows(), Random(0));
  Matrix features = Matrix::Zeros(rows, sketch.dimensions());
  std::vector<int64_t> labels(rows);
  Sketch::Room room;
  for (Index i = 0; i < rows; ++i) {
    std::copy_n(sketch.Row(order(i), room), sketch.dimensions(), features.Row(i).data());
    labels[i] = dataset.ClassOf(order(i));
  }
  return Dataset::Create(std::move(features), Labels::From(labels));
}

// The mean, over some batches, of the squared distance from a batch's mean to the dataset's.
double ErrorOfMeans(const std::shared_ptr<const Dataset>& trial, const SamplerSpec& asked,
                    double label_weight, Computation& computation) {
  SamplerSpec spec;
  spec.method = asked.method;
  spec.batch_size = asked.batch_size;
  const SamplerSetup setup =
      SamplerSetup::Of(trial, spec, {.label_weight = label_weight}, computation);
  const SamplerPointer sampler = spec.method->make(setup, computation);
  EpochCache epochs(sampler->epoch_bytes());
  const CancellationCheck never_cancelled;
  const Batches drawn =
      DrawRows(*sampler, {0, std::min(kMostTrialBatches, setup.schedule.steps_per_epoch())},
               spec.batch_size, {Random(0), epochs, never_cancelled});
  const auto mean_of = [&](std::span<const Index> rows) {
    std::vector<float> mean(trial->columns());
    for (const Index row : rows) {
      AddScaled(trial->features.Row(row).data(), 1 / static_cast<float>(rows.size()),
                trial->columns(), mean.data());
    }
    return mean;
  };
  const std::vector<float> whole = mean_of(Iota(trial->rows()));
  double error = 0;
  for (Index step = 0; step < drawn.steps.last; ++step) {
    error += SquaredDistance(mean_of(drawn.Rows(step)).data(), whole.data(), trial->columns());
  }
  return error / static_cast<double>(drawn.steps.size());
}

struct LabelTrial {
  bool labels_cost_little;
};

// Draws some batches from a sample of the rows, with the labels and without them.
bool LabelsCostLittle(const std::shared_ptr<const Dataset>& dataset, const SamplerSpec& spec,
                      Computation& computation) {
  constexpr double kMostErrorRatio = 1.5;
  const Embedding embedding(dataset, true, false, computation);
  const auto run = [&] {
    const Index rows = std::min(dataset->rows(), kTrialRows);
    const auto sketch = Sketch::Of(embedding, computation, SketchFormFor(*dataset));
    const auto trial = TrialDataset(*dataset, *sketch, rows);
    // What the sketch leaves out is balanced in neither, and adds the error of a shuffle to both.
    double rest = 0;
    for (Index row = 0; row < dataset->rows(); ++row) {
      const float tail = sketch->LengthsOf(row).tail;
      rest += tail * tail;
    }
    rest /= static_cast<double>(dataset->rows() * spec.batch_size);
    // What the trial prepares is of no use to anyone else.
    StructureCache cache;
    ThreadPool no_helpers(0);
    Computation own(cache, no_helpers);
    return LabelTrial{rest + ErrorOfMeans(trial, spec, 1, own) <=
                      kMostErrorRatio * (rest + ErrorOfMeans(trial, spec, 0, own))};
  };
  return computation.Share({embedding.labelled_id(), spec.method->name, spec.batch_size}, run)
      ->labels_cost_little;
}

}  // namespace

std::optional<double> ChooseLabelWeight(const std::shared_ptr<const Dataset>& dataset,
                                        const SamplerSpec& spec, Computation& computation) {
  constexpr double kFeaturesFirst = 0.3;
  const Labels& labels = dataset->labels;
  const Method& method = *spec.method;
  if (spec.kernel.label_weight || labels.empty() || !dataset->has_features() ||
      !method.uses_kernel || !method.uses_labels ||
      spec.kernel.type.value_or(method.default_kernel) != KernelType::kRbf) {
    return std::nullopt;
  }
  // Two classes cost the features at most about half of their balance.
  if (spec.target.kind == TargetKind::kBalanced || labels.class_count() <= 2) return 1;
  // Greedy methods cost far more below 1, as their kernel is then not 0 between classes.
  if (!method.tries_labels) return ClassesAreLarge(labels, spec.batch_size, 4) ? 1 : kFeaturesFirst;
  if (ClassesAreLarge(labels, spec.batch_size, 32)) return 1;
  return spec.batch_size <= kLargestTrialBatch && LabelsCostLittle(dataset, spec, computation)
             ? 1
             : kFeaturesFirst;
}

}  // namespace varibatch
