#include "client/reference/train/model.h"

#include "client/reference/train/kmeans.h"
#include "client/reference/train/lda.h"
#include "client/reference/train/network.h"
#include "client/reference/train/towers.h"

namespace varibatch::train {

std::unique_ptr<Model> MakeModel(const Task& task, const ModelOptions& options, uint64_t seed) {
  const Random random(seed);
  if (options.kind == "lda") return std::make_unique<Lda>(task, options, random);
  if (options.matches_pairs()) return std::make_unique<Towers>(task, options.hidden, random);
  if (options.kind == "kmeans") return std::make_unique<KMeans>(task, options.clusters, random);
  return std::make_unique<Network>(task, options.kind == "mlp" ? options.hidden : 0, random);
}

}  // namespace varibatch::train
