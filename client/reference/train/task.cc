#include "client/reference/train/task.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/simd/permutation.h"

namespace varibatch::train {

Task::Task(std::shared_ptr<const Dataset> training, std::shared_ptr<const Dataset> held_out)
    : train(std::move(training)), test(std::move(held_out)), standardizer(*train) {
  if (test == nullptr) return;
  if (test->source_columns() != train->source_columns()) {
    Fail(Reason::kInvalidData, "the test features have ", test->source_columns(),
         " columns and the training features ", train->source_columns(), "; give the same columns");
  }
  const std::vector<std::string>& names = train->labels.names;
  for (const std::string& name : test->labels.names) {
    const auto found = std::ranges::lower_bound(names, name, NaturalLess);
    if (found == names.end() || *found != name) {
      Fail(Reason::kInvalidData, "no training row has the test label '", name,
           "'; name the classes alike in both");
    }
    train_class_of.push_back(static_cast<int32_t>(found - names.begin()));
  }
}

Task Task::HoldOut(std::shared_ptr<const Dataset> data, double share) {
  if (share == 0) return {std::move(data), nullptr};
  std::vector<Index> quotas = data->labels.empty() ? std::vector{data->rows()} : data->labels.sizes;
  for (Index& quota : quotas) {
    quota = std::min<Index>(quota - 1, std::llround(share * static_cast<double>(quota)));
  }
  std::vector<Index> training;
  std::vector<Index> held_out;
  const Permutation order(data->rows(), Random(1));
  for (Index i = 0; i < data->rows(); ++i) {
    const Index row = order(i);
    (quotas[data->ClassOf(row)]-- > 0 ? held_out : training).push_back(row);
  }
  if (held_out.empty()) {
    Fail(Reason::kInvalidData, "a share of ", share,
         " of each class is no rows; raise --holdout or give --test-features");
  }
  std::ranges::sort(training);
  std::ranges::sort(held_out);
  return {SelectRows(*data, training), SelectRows(*data, held_out)};
}

}  // namespace varibatch::train
