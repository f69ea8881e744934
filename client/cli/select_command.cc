#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/messages.h"
#include "client/cli/terminal.h"

namespace varibatch::cli {

void Select(const client::Options& options, const SelectFlags& flags) {
  v1::SelectRowsRequest request;
  request.set_dataset(flags.dataset);
  *request.mutable_spec() = ToSpec(flags.sampler);
  if (!flags.given.empty()) {
    const std::vector<Index> given = ToRows(flags.given);
    request.mutable_given()->Assign(given.begin(), given.end());
  }
  const client::Client client(options);
  HoldLargeTarget(client, flags.dataset, *request.mutable_spec()->mutable_target());
  const v1::SelectRowsResponse response = client.SelectRows(request);
  for (const Index row : response.rows()) Print(absl::StrCat(row));
  if (response.filled() == 0) return;
  Note(absl::StrCat("the last ", response.filled(),
                    " rows were added for diversity alone: the kernel's rank was used up"));
}

}  // namespace varibatch::cli
