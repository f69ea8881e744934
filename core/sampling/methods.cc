#include "core/sampling/methods.h"

#include "core/base/error.h"
#include "core/sampling/dpp_map.h"
#include "core/sampling/herded_epochs.h"
#include "core/sampling/herding.h"
#include "core/sampling/kdpp.h"
#include "core/sampling/kdpp_coreset.h"
#include "core/sampling/poisson_disk.h"
#include "core/sampling/sbq.h"
#include "core/sampling/stratified.h"
#include "core/sampling/uniform.h"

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
