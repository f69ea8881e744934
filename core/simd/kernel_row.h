#pragma once

#include "core/base/types.h"

namespace varibatch {

// Every kernel as a function of a dot product. With s = [the two classes are equal]:
//   Gaussian:  exp(-gain * |x - y|^2 / 2) * (other_class + s * (same_class - other_class))
//   otherwise: gain * x.y + s * same_class
struct KernelForm {
  bool gaussian = false;
  double gain = 1;
  double same_class = 0;
  double other_class = 0;
};

// One point x against `size` others. Classes are held as T so that they share its lanes.
template <typename T>
struct KernelRowOperands {
  T half_norm;
  T own_class;
  const T* half_norms;
  const T* classes;
  // A multiple of Panels<T>::kWidth.
  Index size;
};

// Turns a row of dot products into kernel values, in place.
void FinishKernelRow(const KernelForm& form, const KernelRowOperands<float>& with, float* row);
void FinishKernelRow(const KernelForm& form, const KernelRowOperands<double>& with, double* row);

}  // namespace varibatch
