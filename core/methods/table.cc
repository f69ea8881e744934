#include "core/methods/table.h"

#include "core/base/error.h"
#include "core/methods/epochs/herded_epochs.h"
#include "core/methods/epochs/stratified.h"
#include "core/methods/epochs/uniform.h"
#include "core/methods/greedy/dpp_map.h"
#include "core/methods/greedy/herding.h"
#include "core/methods/greedy/sbq.h"
#include "core/methods/repulsive/kdpp.h"
#include "core/methods/repulsive/kdpp_coreset.h"
#include "core/methods/repulsive/poisson_disk.h"

namespace varibatch {

KernelType DefaultKernel(Method method) {
  const bool repels =
      method == Method::kPoissonDisk || method == Method::kKdpp || method == Method::kKdppCoreset;
  return repels ? KernelType::kCosine : KernelType::kRbf;
}

SamplerPointer MakeSampler(const Kernel* kernel, const SamplerSetup& setup) {
  switch (setup.spec.method) {
    case Method::kUniform:
      return MakeUniform(setup);
    case Method::kPoissonDisk:
      return MakePoissonDisk(*kernel, setup);
    case Method::kKdpp:
      return MakeKdpp(*kernel, setup);
    case Method::kKdppCoreset:
      return MakeKdppCoreset(*kernel, setup);
    case Method::kDppMap:
      return MakeDppMap(*kernel, setup);
    case Method::kHerding:
      return MakeHerding(*kernel, setup);
    case Method::kSbq:
      return MakeSbq(*kernel, setup);
    case Method::kStratified:
      return MakeStratified(*kernel, setup);
    case Method::kHerdedEpochs:
      return MakeHerdedEpochs(*kernel, setup);
  }
  Fail(Reason::kInternal, "unknown method");
}

}  // namespace varibatch
