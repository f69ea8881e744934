#pragma once

#include <memory>
#include <string>

#include "core/kernel/embedding.h"
#include "core/kernel/kernel_spec.h"
#include "core/simd/kernel_row.h"
#include "core/simd/screening.h"

namespace varibatch {

// A kernel on one dataset's rows: an embedding, and a function of embedded dot products and
// classes. Cheap to copy, and thread-safe.
class Kernel {
 public:
  // Fills in the specification's defaults, with `default_type` for an unset type.
  Kernel(const std::shared_ptr<const Dataset>& dataset, const KernelSpec& spec,
         KernelType default_type, Computation& computation);

  // Refuses options that are out of range or that contradict each other or the dataset.
  static void Validate(const Dataset& dataset, const KernelSpec& spec, KernelType default_type);

  // Another kernel on the same dataset.
  Kernel WithSpec(const KernelSpec& spec, Computation& computation) const {
    return {dataset_, spec, KernelType::kRbf, computation};
  }
  // A kernel with the same distances that computes them more exactly: a linear one is centred.
  Kernel ForDistances(Computation& computation) const;

  const KernelSpec& spec() const { return spec_; }
  const Embedding& embedding() const { return embedding_; }
  const Dataset& dataset() const { return *dataset_; }
  // In plan ids, so it never changes.
  const std::string& id() const { return id_; }
  bool uses_labels() const { return spec_.label_weight > 0; }
  // Whether the kernel is 0 between classes.
  bool separates_classes() const { return form_.gaussian && form_.other_class == 0; }

  // The form gives values of about 1; the kernel as users define it is unit() times that.
  const KernelForm& form() const { return form_; }
  double unit() const { return unit_; }
  // The multiply-adds in one kernel value.
  double work() const { return static_cast<double>(embedding_.dimensions()) + 30; }

  // 1 - k(x, y), or Euclidean for the linear kernel, from a squared distance in the embedding.
  double Distance(double squared, bool same_class) const;
  // The inverse: the squared distances in the embedding below which Distance is under `radius`.
  ConflictLimits LimitsFor(double radius) const;

 private:
  std::shared_ptr<const Dataset> dataset_;
  KernelSpec spec_;
  Embedding embedding_;
  KernelForm form_;
  double unit_ = 1;
  std::string id_;
};

}  // namespace varibatch
