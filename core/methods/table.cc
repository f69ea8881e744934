#include "core/methods/table.h"

#include <algorithm>
#include <vector>

#include "absl/base/no_destructor.h"
#include "core/base/error.h"
#include "core/methods/epochs/herded_epochs.h"
#include "core/methods/epochs/stratified.h"
#include "core/methods/epochs/uniform.h"
#include "core/methods/greedy/dpp_map.h"
#include "core/methods/greedy/herding.h"
#include "core/methods/greedy/sbq.h"
#include "core/methods/neighbors/neighbors.h"
#include "core/methods/repulsive/kdpp.h"
#include "core/methods/repulsive/kdpp_coreset.h"
#include "core/methods/repulsive/poisson_disk.h"

namespace varibatch {

std::span<const Method> Methods() {
  static const absl::NoDestructor<std::vector<Method>> kMethods({
      HerdedEpochsMethod(),
      UniformMethod(),
      StratifiedMethod(),
      PoissonDiskMethod(),
      KdppMethod(),
      KdppCoresetMethod(),
      DppMapMethod(),
      HerdingMethod(),
      SbqMethod(),
      NeighborsMethod(),
  });
  return *kMethods;
}

const Method& FindMethod(std::string_view name) {
  const auto found = std::ranges::find(Methods(), name, &Method::name);
  if (found != Methods().end()) return *found;
  Fail(Reason::kInvalidRequest, "this server has no method ", name, "; use another, or upgrade it");
}

}  // namespace varibatch
