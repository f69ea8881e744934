#include "core/stats/evaluate_embedding.h"

#include <cmath>

#include "core/base/error.h"
#include "core/estimate/mean_embedding.h"

namespace varibatch {
namespace {

Index CountPlaces(const Dataset& dataset, const EmbeddingQuery& query) {
  dataset.RequireFeatures();
  if (query.rows.empty() == query.points.empty()) {
    Fail(Reason::kInvalidRequest, "give either rows or points at which to evaluate the embedding");
  }
  if (!query.points.empty() && dataset.projected_from > 0) {
    Fail(Reason::kInvalidRequest, "the dataset is a large sparse matrix, held as a projection, ",
         "so it takes no points; give rows of the dataset");
  }
  if (query.points.size() % dataset.columns() != 0) {
    Fail(Reason::kInvalidRequest, "the points have ", query.points.size(),
         " values; give the dataset's ", dataset.columns(), " columns for each point");
  }
  const Index places = std::ssize(query.rows) + std::ssize(query.points) / dataset.columns();
  if (places > EmbeddingQuery::kMostPlaces) {
    Fail(Reason::kLimitExceeded, "the request has ", places, " rows or points, above the limit of ",
         EmbeddingQuery::kMostPlaces, "; split it");
  }
  for (const Index row : query.rows) RequireRange("a row", row, 0, dataset.rows() - 1);
  if (!query.points.empty()) {
    Matrix{places, dataset.columns(), {nullptr, query.points.data(), std::ssize(query.points)}}
        .CheckFinite();
    if (query.kernel.label_weight.value_or(0) != 0) {
      Fail(Reason::kInvalidRequest,
           "points have no labels, so label_weight must be 0; leave it out");
    }
  }
  return places;
}

Points<double> EmbedPoints(const Embedding& embedding, std::span<const float> values, Index first,
                           Index last) {
  const Index columns = embedding.dataset().columns();
  Points<double> points(last - first, embedding.dimensions());
  std::vector<float> vector(embedding.dimensions());
  for (Index i = first; i < last; ++i) {
    embedding.GetPoint(values.subspan(i * columns, columns), vector.data());
    if (!std::ranges::all_of(vector, [](float x) { return std::isfinite(x); })) {
      Fail(Reason::kInvalidData, "point ", i,
           " is over 1e38 times as large as the dataset's rows; ",
           "give points on the dataset's scale");
    }
    points.Set(i - first, vector.data(), 0);
  }
  return points;
}

}  // namespace

EmbeddingValues EvaluateMeanEmbedding(const std::shared_ptr<const Dataset>& dataset,
                                      const EmbeddingQuery& query, Computation& computation) {
  const Index places = CountPlaces(*dataset, query);
  KernelSpec kernel_spec = query.kernel;
  if (query.rows.empty()) kernel_spec.label_weight = 0;
  const Kernel kernel(dataset, kernel_spec, KernelType::kRbf, computation);
  const MeanEmbedder embedder(kernel, Target(dataset, query.target, computation), places,
                              computation);
  const auto gather = [&](Index first, Index last) {
    return EmbedPoints(kernel.embedding(), query.points, first, last);
  };
  EmbeddingValues result{{}, kernel.spec(), {}};
  for (const double value : query.rows.empty() ? embedder.At(places, gather, computation)
                                               : embedder.AtRows(query.rows, computation)) {
    result.values.push_back(value * kernel.unit());
  }
  if (embedder.reference_rows() > 0)
    result.approximation.reference_rows = embedder.reference_rows();
  return result;
}

}  // namespace varibatch
