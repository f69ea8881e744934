#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/data/signals.h"
#include "core/plan/option.h"
#include "core/plan/sampler.h"

namespace varibatch {

// The SelectRowsResponse message, which defines each field.
struct Selection {
  std::vector<Index> rows;
  Index filled = 0;
  Approximation approximation;
};

// All that is known of a method outside its own file. Validation, the plan id and the translation
// to and from the protocol follow from it. core/methods/table.cc lists the methods.
struct Method {
  // That of its field in SamplerSpec's `oneof method`.
  std::string_view name;
  // Beside those that every method takes.
  std::vector<AnyOption> options{};
  KernelType default_kernel = KernelType::kRbf;
  // Its default bandwidth over the kernel's own.
  double bandwidth_factor = 1;
  // If not, SamplerSetup::kernel() must not be called.
  bool uses_kernel = true;
  // If not, its kernel's label_weight is 0, and any other is refused.
  bool uses_labels = true;
  // If not, it does without its kernel on a dataset that has no features.
  bool needs_features = true;
  bool takes_target = true;
  // The kind that it takes, if any.
  std::optional<SignalKind> signals = std::nullopt;
  // If not, rows that repeat a distinct value are replaced after it has drawn them, and it has no
  // use for a run's past.
  bool has_epochs = false;
  // Its batches are cheap enough for ChooseLabelWeight to try some with and without the labels.
  bool tries_labels = false;
  // Raised by any change to the method's batches, so that its plan ids change too.
  int generation = 2;
  // The setup's options with the defaults that depend on the data, if it has any such.
  OptionValues (*resolve)(const SamplerSetup& setup, Computation& computation) = nullptr;
  // Null if it only selects.
  SamplerPointer (*make)(const SamplerSetup& setup, Computation& computation) = nullptr;
  // If it has an order of choice: spec.batch_size rows that go on from `given`.
  Selection (*select)(const SamplerSetup& setup, std::span<const Index> given,
                      Computation& computation) = nullptr;
};

}  // namespace varibatch
