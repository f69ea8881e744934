#include "core/plan/spec.h"

#include <array>

namespace varibatch {

std::string_view MethodName(Method method) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"uniform", "poisson_disk", "kdpp", "kdpp_coreset", "dpp_map",
                                       "herding", "sbq", "stratified", "herded_epochs"});
  return kNames.at(static_cast<size_t>(method));
}

}  // namespace varibatch
