#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/messages.h"
#include "client/cli/named_data.h"
#include "client/cli/terminal.h"
#include "core/io/npy.h"

namespace varibatch::cli {

void Select(const client::Options& options, const SelectFlags& flags) {
  v1::StreamSelectionRequest request;
  request.set_nearest(flags.counts || !flags.nearest_file.empty());
  v1::SelectRowsRequest& asked = *request.mutable_selection();
  *asked.mutable_spec() = ToSpec(flags.sampler);
  if (!flags.given.empty()) {
    const std::vector<Index> given = ToRows(flags.given);
    asked.mutable_given()->Assign(given.begin(), given.end());
  }
  const NamedData data(options, flags.data);
  asked.set_dataset(data.dataset());
  HoldLargeTarget(data.client(), data.dataset(), *asked.mutable_spec()->mutable_target());
  const auto [chosen, nearest] = data.client().StreamSelection(request, ShowPreparation);
  absl::flat_hash_map<Index, Index> counts;
  for (const Index row : nearest) ++counts[row];
  for (const Index row : chosen.rows())
    Print(flags.counts ? absl::StrCat(row, " ", counts[row]) : absl::StrCat(row));
  if (!flags.nearest_file.empty())
    WriteNpy(flags.nearest_file, std::span<const int64_t>(nearest), {std::ssize(nearest)});
  if (chosen.filled() == 0) return;
  Note(absl::StrCat("the last ", chosen.filled(),
                    " rows were added for diversity alone: the kernel's rank was used up"));
}

}  // namespace varibatch::cli
