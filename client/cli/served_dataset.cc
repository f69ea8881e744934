#include "client/cli/served_dataset.h"

#include <random>

#include "absl/strings/str_join.h"
#include "client/cli/interruption.h"
#include "client/cli/messages.h"
#include "client/cli/terminal.h"
#include "core/base/error.h"

namespace varibatch::cli {
namespace {

constexpr std::string_view kTemporaryPrefix = "~own/temporary-";

std::string AttributesAdvice(const v1::DatasetInfo& info) {
  if (info.attributes().empty()) return "";
  const auto name = [](std::string* out, const v1::AttributeInfo& each) { *out += each.name(); };
  return ", with --attributes " + absl::StrJoin(info.attributes(), ",", name);
}

}  // namespace

ServedDataset::ServedDataset(client::Client client, const train::Task& task, std::string name)
    : client_(std::move(client)), rows_{std::move(name)} {
  const Dataset& data = *task.train;
  if (!rows_.dataset.empty()) {
    const v1::DatasetInfo info = client_.DescribeDataset(rows_.dataset);
    if (info.content_id() == data.content_id) return;
    rows_.dataset_rows = info.rows();
    rows_.numbers = task.rows_in_whole;
    if (info.content_id() == task.whole_id) return;
    Fail(Reason::kInvalidRequest, "the server's dataset '", rows_.dataset, "' is not the ",
         data.rows(), " training rows; give the same features and labels", AttributesAdvice(info),
         ", or leave out --dataset");
  }
  for (const v1::DatasetInfo& info : client_.ListDatasets()) {
    // Another trainer's upload may go at any moment.
    if (info.content_id() == data.content_id && !info.name().starts_with(kTemporaryPrefix)) {
      rows_.dataset = info.name();
      return;
    }
  }
  std::random_device entropy;
  rows_.dataset = absl::StrCat(kTemporaryPrefix, absl::Hex(entropy()), absl::Hex(entropy()));
  DeferInterruptions();
  Upload(client_, rows_.dataset, data);
  uploaded_ = true;
}

ServedDataset::~ServedDataset() {
  if (!uploaded_) return;
  try {
    client_.DeleteDataset(rows_.dataset);
  } catch (...) {
    Note("the dataset " + rows_.dataset + " is left on the server until it expires");
  }
}

}  // namespace varibatch::cli
