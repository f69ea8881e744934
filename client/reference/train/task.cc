#include "client/reference/train/task.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/simd/permutation.h"

namespace varibatch::train {
namespace {

Examples SelectExamples(const Examples& all, std::span<const Index> rows) {
  return {SelectRows(*all.data, rows), all.partners ? SelectRows(*all.partners, rows) : nullptr};
}

}  // namespace

Task::Task(Examples training, Examples held_out)
    : train(std::move(training.data)),
      test(std::move(held_out.data)),
      train_partners(std::move(training.partners)),
      test_partners(std::move(held_out.partners)),
      standardizer(*train) {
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

Task Task::Of(const Examples& all, Split split, Examples test) {
  if (std::ssize(split.training) == all.data->rows()) return {all, std::move(test)};
  Task task(SelectExamples(all, split.training),
            split.held_out.empty() ? std::move(test) : SelectExamples(all, split.held_out));
  task.whole_id = all.data->content_id;
  task.rows_in_whole = std::move(split.training);
  return task;
}

Split HoldOut(const Dataset& data, std::span<const Index> rows, double share) {
  if (share == 0) return {{rows.begin(), rows.end()}};
  std::vector<Index> quotas(std::max<Index>(1, data.labels.class_count()));
  for (const Index row : rows) ++quotas[data.ClassOf(row)];
  for (Index& quota : quotas) {
    quota = std::min<Index>(quota - 1, std::llround(share * static_cast<double>(quota)));
  }
  Split split;
  const Permutation order(std::ssize(rows), Random(1));
  for (Index i = 0; i < std::ssize(rows); ++i) {
    const Index row = rows[order(i)];
    (quotas[data.ClassOf(row)]-- > 0 ? split.held_out : split.training).push_back(row);
  }
  if (split.held_out.empty()) {
    Fail(Reason::kInvalidData, "a share of ", share,
         " of each class is no rows; raise --holdout or give --test-features");
  }
  std::ranges::sort(split.training);
  std::ranges::sort(split.held_out);
  return split;
}

}  // namespace varibatch::train
