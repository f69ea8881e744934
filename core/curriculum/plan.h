#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/kernel/sketch.h"
#include "core/plan/spec.h"

namespace varibatch {

// The message of the same name, which defines each field.
struct CurriculumSpec {
  Index batch_size = 0;
  uint64_t seed = 0;
  Index lag = 0;
  std::optional<RowSubsetSpec> rows{};
  // Holds mix_by and mix.
  OptionValues options{};
  Names attributes{};
};

// The prompts that a run may draw: source after source, with similar prompts near each other.
struct PromptOrder {
  struct Source {
    Index first;
    Index size;
    double share;
  };

  auto Fields() { return std::tie(rows, sources); }

  Buffer<Index> rows;
  // Those that have a share.
  Buffer<Source> sources;
};

// A specification resolved against a dataset. Immutable, thread-safe and cheap to copy.
struct CurriculumPlan {
  // In a step, so that its rewards fit one message.
  static constexpr Index kMostPrompts = 65'536;

  static CurriculumPlan Of(const std::shared_ptr<const Dataset>& dataset,
                           const CurriculumSpec& spec, Computation& computation);

  // Equal ids and equal rewards mean equal batches.
  std::string id;
  std::shared_ptr<const Dataset> dataset;
  Index batch_size;
  uint64_t seed;
  Index lag;
  // Those that may say how hard a prompt is, in order of id.
  std::vector<const Attribute*> attributes;
  // Null without features.
  std::shared_ptr<const Sketch> sketch;
  std::shared_ptr<const PromptOrder> order;
};

}  // namespace varibatch
