#include "core/kernel/kernel.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/kernel/pair_sample.h"

namespace varibatch {
namespace {

// Stands in for infinity, with room left for float32 arithmetic on it.
constexpr double kHuge = 1e30;

KernelSpec WithDefaults(const Dataset& dataset, KernelSpec spec, KernelType default_type) {
  Kernel::Validate(dataset, spec, default_type);
  spec.type = spec.type.value_or(default_type);
  const bool rbf = spec.type == KernelType::kRbf;
  spec.label_weight = spec.label_weight.value_or(rbf && !dataset.labels.empty() ? 1 : 0);
  if (rbf) spec.center = false;
  return spec;
}

struct MedianBandwidth {
  static double Of(const Embedding& embedding, Computation& computation) {
    const auto measure = [&] {
      const double median =
          PairSample::Of(embedding, computation)->Quantile(0.5, [](const auto& pair) {
            return pair.squared_distance;
          });
      return MedianBandwidth{median > 0 ? std::sqrt(median / 2) / embedding.scale() : 1.0};
    };
    return computation.Share({embedding}, measure)->value;
  }

  double value;
};

}  // namespace

void Kernel::Validate(const Dataset& dataset, const KernelSpec& spec, KernelType default_type) {
  if (spec.bandwidth) {
    if (spec.type.value_or(default_type) != KernelType::kRbf) {
      Fail(Reason::kInvalidRequest,
           "bandwidth belongs to the rbf kernel; choose that kernel or leave bandwidth out");
    }
    if (!std::isfinite(*spec.bandwidth) || *spec.bandwidth <= 0) {
      Fail(Reason::kInvalidRequest, "bandwidth is ", *spec.bandwidth,
           "; give a positive number, or leave it out for the default");
    }
  }
  const double label_weight = spec.label_weight.value_or(0);
  RequireRange("label_weight", label_weight, 0, 1);
  if (label_weight > 0 && dataset.labels.empty()) {
    Fail(Reason::kLabelsRequired, "label_weight is ", label_weight,
         " but the dataset has no labels; load it with labels or leave label_weight out");
  }
}

Kernel::Kernel(const std::shared_ptr<const Dataset>& dataset, const KernelSpec& spec,
               KernelType default_type, Computation& computation)
    : dataset_(dataset),
      spec_(WithDefaults(*dataset, spec, default_type)),
      embedding_(dataset, spec_.center || spec_.type == KernelType::kRbf,
                 spec_.type == KernelType::kCosine, computation) {
  const double w = spec_.label_weight.value_or(0);
  if (spec_.type == KernelType::kRbf) {
    const double bandwidth =
        spec.bandwidth ? *spec.bandwidth : MedianBandwidth::Of(embedding_, computation);
    spec_.bandwidth = bandwidth;
    const double width = bandwidth * embedding_.scale();
    form_ = {true, std::clamp(1 / (width * width), 1 / kHuge, kHuge), 1, 1 - w};
  } else {
    const double stretch = (1 - w) / embedding_.scale();
    const double total = stretch * stretch + w * w;
    form_ = {false, stretch * stretch / total, w * w / total, 0};
    if (spec_.type == KernelType::kLinear) unit_ = total;
  }
  id_ = absl::StrCat(embedding_.labelled_id(), "/kernel:", ExactText(spec_.bandwidth.value_or(0)),
                     ":", ExactText(w));
}

Kernel Kernel::ForDistances(Computation& computation) const {
  if (spec_.type != KernelType::kLinear) return *this;
  KernelSpec centred = spec_;
  centred.center = true;
  return WithSpec(centred, computation);
}

double Kernel::Distance(double squared, bool same_class) const {
  if (form_.gaussian) {
    const double factor = same_class ? 1 : form_.other_class;
    return 1 - factor - factor * std::expm1(-form_.gain * squared / 2);
  }
  const double total = form_.gain * squared + (same_class ? 0 : 2 * form_.same_class);
  return spec_.type == KernelType::kCosine ? total / 2 : std::sqrt(total * unit_);
}

ConflictLimits Kernel::LimitsFor(double radius) const {
  const auto limit = [&](bool same_class) -> float {
    if (Distance(0, same_class) >= radius) return -1;
    double room = kHuge;
    if (!form_.gaussian) {
      room = spec_.type == KernelType::kCosine ? 2 * radius : radius * radius / unit_;
      room -= same_class ? 0 : 2 * form_.same_class;
    } else if (radius < 1) {
      room = 2 * (std::log(same_class ? 1 : form_.other_class) - std::log1p(-radius));
    } else {
      return kHuge;
    }
    // Rounding errs toward a conflict, so that accepted rows are never nearer than the radius.
    constexpr double kMargin = 1 + 4e-6;
    return static_cast<float>(
        form_.gain > 0 ? std::clamp(room / form_.gain * kMargin, 1 / kHuge, kHuge) : kHuge);
  };
  return {limit(true), limit(false)};
}

}  // namespace varibatch
