#include "core/curriculum/plan.h"

#include <cmath>
#include <map>

#include "core/base/error.h"
#include "core/data/grouping.h"
#include "core/kernel/tree.h"
#include "core/plan/setup.h"
#include "core/simd/permutation.h"
#include "core/simd/vectors.h"

namespace varibatch {
namespace {

// Raised by any change to what is drawn.
constexpr int kCurriculumGeneration = 1;
constexpr Index kLongestLag = 1024;
constexpr Index kMostHints = 32;
// Longer stretches of the order are compact, and so few prompts are taken as alike.
constexpr Index kPromptsInLeaf = 4;

std::vector<const Attribute*> FindHints(const Dataset& dataset, Names names) {
  if (names.empty()) {
    for (const Attribute& attribute : dataset.attributes) names.push_back(attribute.name);
    if (!dataset.labels.empty()) names.emplace_back(Dataset::kLabelAttribute);
  }
  if (std::ssize(names) > kMostHints) {
    Fail(Reason::kLimitExceeded, "a curriculum learns from at most ", kMostHints,
         " attributes, and this one has ", names.size(),
         "; give attributes the names of those that may say how hard a prompt is");
  }
  std::map<std::string_view, const Attribute*> by_id;
  for (const std::string& name : names) {
    const Attribute& attribute = dataset.FindAttribute("attributes", name);
    by_id.emplace(attribute.id, &attribute);
  }
  std::vector<const Attribute*> hints;
  hints.reserve(by_id.size());
  for (const auto& [id, attribute] : by_id) hints.push_back(attribute);
  return hints;
}

PromptOrder OrderPrompts(const Target& target, const Sketch* sketch, Computation& computation) {
  PromptOrder order{target.Support(), {}};
  const std::span<Index> rows = order.rows.Slice(0, order.rows.size());
  // Rows that nothing tells apart must not keep the order of their file.
  Random(0).Shuffle(rows);
  const Attribute* codes = target.sources();
  if (codes != nullptr) SortByCode(rows, codes->codes, codes->value_count());
  const auto runs = RunsOf(rows, [&](Index row) { return codes ? codes->codes[row] : 0; });
  order.sources = Buffer<PromptOrder::Source>(std::ssize(runs));
  for (Index i = 0; const std::span<Index> run : runs) {
    const Index size = std::ssize(run);
    order.sources[i++] = {run.data() - rows.data(), size, target.Probability(run[0]) * size};
    if (sketch != nullptr) OrderByTree(*sketch, CeilDiv(size, kPromptsInLeaf), run, computation);
  }
  return order;
}

void RequireEnoughPrompts(const PromptOrder& order, const Target& target, Index batch_size) {
  if (batch_size > order.rows.size()) {
    Fail(Reason::kInvalidRequest, "batch_size is ", batch_size, " but only ", order.rows.size(),
         " prompts can be drawn; use a smaller batch");
  }
  for (const PromptOrder::Source& source : order.sources) {
    const double wanted = source.share * batch_size;
    if (wanted < source.size * (1 + 1e-9)) continue;
    const Attribute& codes = *target.sources();
    Fail(Reason::kInvalidRequest, "mix asks for ", std::ceil(wanted), " prompts a step with ",
         DescribeValue(codes, codes.codes[order.rows[source.first]]), ", and there are only ",
         source.size, "; lower its share, or use a smaller batch");
  }
}

}  // namespace

CurriculumPlan CurriculumPlan::Of(const std::shared_ptr<const Dataset>& dataset,
                                  const CurriculumSpec& spec, Computation& computation) {
  RequireRange("batch_size", spec.batch_size, 1, kMostPrompts);
  RequireRange("lag", spec.lag, 0, kLongestLag);
  RequireRange("the dataset's number of rows", dataset->rows(), 1, Permutation::kLargestSize - 1);
  const std::vector<const Attribute*> hints = FindHints(*dataset, spec.attributes);
  SamplerSpec scope;
  scope.rows = spec.rows;
  scope.options = spec.options;
  const Target target(dataset, {}, computation, Scope::Of(*dataset, scope));
  std::shared_ptr<const Sketch> sketch;
  if (dataset->has_features()) {
    sketch = Sketch::Of(Embedding(dataset, /*center=*/true, /*normalize=*/false, computation),
                        computation, SketchFormFor(*dataset));
  }
  const Inputs pool{target, target.sources(), ArithmeticName()};
  const auto order =
      computation.Share(pool, [&] { return OrderPrompts(target, sketch.get(), computation); });
  RequireEnoughPrompts(*order, target, spec.batch_size);
  const Inputs all{pool, hints, spec.batch_size, spec.seed, spec.lag, kCurriculumGeneration};
  return {HashText(all.id()), dataset, spec.batch_size, spec.seed, spec.lag, hints, sketch, order};
}

}  // namespace varibatch
