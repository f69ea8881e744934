#include <algorithm>

#include "client/cli/comparing.h"
#include "client/cli/messages.h"
#include "client/cli/served_dataset.h"
#include "client/cli/training_setup.h"
#include "client/reference/compare/lengths.h"
#include "core/base/error.h"

namespace varibatch::cli {
namespace {

constexpr Index kUsualStepRows = 64;
constexpr Index kUsualPartRows = 8;

Buffer<Index> LengthsIn(const Attribute& column) {
  if (column.type != AttributeType::kInteger || column.integers[0] < 1 ||
      std::ranges::max(column.integers) > INT32_MAX) {
    Fail(Reason::kInvalidData, "the column '", column.name, "' is not lengths; give --length a ",
         "column with each row's number of tokens, a whole number from 1 to ", INT32_MAX);
  }
  Buffer<Index> lengths(column.rows());
  std::ranges::transform(column.codes, lengths.data(),
                         [&](int32_t code) { return column.integers[code]; });
  return lengths;
}

Index PartsOfStep(const CompareFlags& flags, Index batch_size) {
  RequireRange("--world-size", flags.world_size, 1, 1024);
  const Index rank_rows = batch_size / flags.world_size;
  Index parts = flags.micro_batches.value_or(std::max<Index>(1, rank_rows / kUsualPartRows));
  while (!flags.micro_batches && rank_rows % parts != 0) --parts;
  RequireRange("--micro-batches", parts, 1, batch_size);
  if (batch_size % (parts * flags.world_size) != 0) {
    Fail(Reason::kInvalidRequest, "--batch-size ", batch_size, " cannot be cut equally for ",
         flags.world_size, " ranks and ", parts, " micro-batches; give a multiple of ",
         parts * flags.world_size);
  }
  return parts;
}

}  // namespace

compare::Comparison ComparePadding(const client::Client& client, const train::Task& task,
                                   const CompareFlags& flags) {
  const Dataset& data = *task.train;
  // The flag may be a position or a pattern, and then it is not the attribute's name.
  const Attribute& column = data.attributes.size() == 1
                                ? data.attributes[0]
                                : data.FindAttribute("--length", flags.length);
  const Buffer<Index> lengths = LengthsIn(column);
  const Index batch_size = flags.batch_size.value_or(kUsualStepRows);
  const Index steps = ToOptimizer(flags.training, data.rows(), batch_size).steps;
  RequireRange("--steps", steps, 2, 1'000'000);
  const Index parts = PartsOfStep(flags, batch_size);
  // The best cuts get no more memory than the reshuffle must be ready for.
  const Index max_tokens = std::ranges::max(lengths) * (batch_size / flags.world_size / parts);
  std::vector<std::string> names = flags.methods;
  if (names.empty()) {
    names = {"herded_epochs",
             absl::StrCat("herded_epochs --micro-batches ", parts, " --max-tokens ", max_tokens)};
  }
  std::vector<compare::MethodResult> methods = {{"uniform", true}};
  methods[0].spec.mutable_uniform();
  for (const std::string& name : names) {
    const SamplerFlags method = ParseMethod(name);
    v1::SamplerSpec spec = ToSpec(method);
    std::string shown = name;
    if (spec.length().empty()) {
      spec.set_length(column.name);
      shown += " --length " + column.name;
    }
    methods.push_back({shown, false, spec, NeedsFeedback(method, {})});
  }
  for (compare::MethodResult& method : methods) {
    v1::SamplerSpec& spec = method.spec;
    if (spec.batch_size() == 0) spec.set_batch_size(batch_size);
    if (!spec.has_micro_batches() && !spec.has_max_tokens()) spec.set_micro_batches(parts);
  }
  const ServedDataset dataset(client, task, flags.training.dataset);
  return compare::CompareLengths(
      client, lengths, std::move(methods),
      {dataset.rows(), steps, flags.world_size, flags.seed, flags.seeds, ShowStage});
}

}  // namespace varibatch::cli
