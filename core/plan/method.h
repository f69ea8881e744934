#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/data/signals.h"
#include "core/plan/option.h"
#include "core/plan/sampler.h"

namespace varibatch {

// All that is known of a method outside its own file. Validation, the plan id and the translation
// to and from the protocol follow from it. core/methods/table.cc lists the methods.
struct Method {
  // That of its field in SamplerSpec's `oneof method`.
  std::string_view name;
  // Beside those that every method takes.
  std::vector<AnyOption> options{};
  KernelType default_kernel = KernelType::kRbf;
  // If not, SamplerSetup::kernel() must not be called.
  bool uses_kernel = true;
  // If not, its kernel's label_weight is 0, and any other is refused.
  bool uses_labels = true;
  // If not, it does without its kernel on a dataset that has no features.
  bool needs_features = true;
  bool takes_target = true;
  // The kind that it takes, if any.
  std::optional<SignalKind> signals = std::nullopt;
  // If not, rows that repeat a value of Scope::distinct are replaced after it has drawn them.
  bool keeps_distinct = false;
  // Its batches are cheap enough for DefaultLabelWeight to try some with and without the labels.
  bool tries_labels = false;
  // Raised by any change to the method's batches. `make` goes on serving the earlier revisions.
  // Revision 2 changed every method's epochs under a mask, and its default for many classes.
  int newest_revision = 2;
  // If not, its revision 1 has none of the first release's ways.
  bool in_first_release = true;
  SamplerPointer (*make)(const SamplerSetup& setup) = nullptr;
  // For SelectRows, if the method has an order of choice. Returns how many of `chosen` it filled.
  Index (*select)(const SamplerSetup& setup, std::span<const Index> given,
                  std::span<Index> chosen) = nullptr;
};

}  // namespace varibatch
