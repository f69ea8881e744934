#include "core/prepare/selection.h"

#include <limits>

#include "core/base/error.h"
#include "core/simd/arg_max.h"

namespace varibatch {
namespace {

void RefuseWhatSelectionLacks(const SamplerSpec& spec) {
  if (spec.method->select == nullptr) {
    Fail(Reason::kInvalidRequest, "select does not take the method ", spec.method->name,
         ", which has no order of choice; use coverage, herding, sbq or dpp_map");
  }
  const auto refuse = [](std::string_view option) {
    Fail(Reason::kInvalidRequest, "select takes no ", option,
         ", since it chooses one set among all rows; leave it out");
  };
  if (spec.weights != Weighting::kNone) refuse("weights");
  for (const auto& [name, value] : spec.options.by_name) {
    if (name != kDistinct.name) refuse(name);
  }
}

Buffer<Index> FindNearest(const SamplerSetup& setup, std::span<const Index> centres,
                          Computation& computation) {
  const Embedding embedding = setup.kernel().ForDistances(computation).embedding();
  const Points<float> points(embedding, centres);
  std::vector<float> offsets(points.padded(), -std::numeric_limits<float>::infinity());
  for (Index i = 0; i < points.count(); ++i) offsets[i] = -points.half_norms[i];
  Buffer<Index> nearest(embedding.rows());
  std::ranges::fill(nearest, -1);
  const Target& target = setup.target;
  const Index width = embedding.dimensions();
  computation.ParallelFor(
      "finding nearest rows", target.support_size(), 96, [&](Index first, Index last) {
        Buffer<float> rows(last - first, width);
        Buffer<float> dots(last - first, points.padded());
        for (Index i = first; i < last; ++i)
          embedding.Get(target.SupportRow(i), &rows[(i - first) * width]);
        Products<float>({rows.data(), width}, last - first, points.panels, dots.data());
        for (Index i = first; i < last; ++i) {
          nearest[target.SupportRow(i)] = centres[ArgMax(
              offsets.data(), 1, &dots[(i - first) * points.padded()], points.padded())];
        }
      });
  // Whatever copies it has among the others.
  for (const Index row : centres) nearest[row] = row;
  return nearest;
}

}  // namespace

Selection SelectRows(const std::shared_ptr<const Dataset>& dataset, const SamplerSpec& spec,
                     std::span<const Index> given, Computation& computation,
                     Buffer<Index>* nearest) {
  RefuseWhatSelectionLacks(spec);
  const RowSubset checked("given", given, dataset->rows());
  Validate(*dataset, spec);
  // The kernel's own label_weight does not depend on the count, so going on gives what one longer
  // selection would.
  const SamplerSetup setup = SamplerSetup::Of(dataset, spec, {.is_needed = true}, computation);
  const auto is_drawable = [&](Index row) { return setup.target.Probability(row) > 0; };
  const Index left = setup.target.support_size() - std::ranges::count_if(given, is_drawable);
  if (spec.batch_size > left) {
    Fail(Reason::kInvalidRequest, "select is asked for ", spec.batch_size, " rows, and only ", left,
         " are left beside those given; ask for fewer");
  }
  if (nearest == nullptr) return spec.method->select(setup, given, computation);
  computation.RequireWork(
      setup.kernel().work() * setup.target.support_size() * (std::ssize(given) + spec.batch_size),
      "select fewer rows, or do without the nearest ones");
  Selection selection = spec.method->select(setup, given, computation);
  std::vector<Index> centres(given.begin(), given.end());
  centres.insert(centres.end(), selection.rows.begin(), selection.rows.end());
  *nearest = FindNearest(setup, centres, computation);
  return selection;
}

}  // namespace varibatch
