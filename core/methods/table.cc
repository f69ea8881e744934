#include "core/methods/table.h"

#include <algorithm>
#include <vector>

#include "absl/base/no_destructor.h"
#include "core/base/error.h"
#include "core/methods/coverage.h"
#include "core/methods/dpp_map.h"
#include "core/methods/herded_epochs.h"
#include "core/methods/herding.h"
#include "core/methods/kdpp.h"
#include "core/methods/kdpp_coreset.h"
#include "core/methods/neighbors.h"
#include "core/methods/poisson_disk.h"
#include "core/methods/sbq.h"
#include "core/methods/stratified.h"
#include "core/methods/uniform.h"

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
      CoverageMethod(),
  });
  return *kMethods;
}

const Method& FindMethod(std::string_view name) {
  const auto found = std::ranges::find(Methods(), name, &Method::name);
  if (found != Methods().end()) return *found;
  Fail(Reason::kInvalidRequest, "this server has no method ", name, "; use another, or upgrade it");
}

}  // namespace varibatch
