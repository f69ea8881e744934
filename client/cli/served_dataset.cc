#include "client/cli/served_dataset.h"

#include <random>

#include "client/cli/interruption.h"
#include "client/cli/messages.h"
#include "client/cli/terminal.h"
#include "core/base/error.h"

namespace varibatch::cli {
namespace {

constexpr std::string_view kTemporaryPrefix = "temporary-";

}  // namespace

ServedDataset::ServedDataset(client::Client client, const Dataset& data, std::string name)
    : client_(std::move(client)), name_(std::move(name)) {
  if (!name_.empty()) {
    if (client_.DescribeDataset(name_).content_id() == data.content_id) return;
    Fail(Reason::kInvalidRequest, "the server's dataset '", name_, "' is not the ", data.rows(),
         " training rows; give the same features and labels, or leave out --dataset");
  }
  for (const v1::DatasetInfo& info : client_.ListDatasets()) {
    // Another trainer's upload may go at any moment.
    if (info.content_id() == data.content_id && !info.name().starts_with(kTemporaryPrefix)) {
      name_ = info.name();
      return;
    }
  }
  std::random_device entropy;
  name_ = absl::StrCat(kTemporaryPrefix, absl::Hex(entropy()), absl::Hex(entropy()));
  DeferInterruptions();
  Upload(client_, name_, data);
  uploaded_ = true;
}

ServedDataset::~ServedDataset() {
  if (!uploaded_) return;
  try {
    client_.DeleteDataset(name_);
  } catch (...) {
    Note("the dataset " + name_ +
         " may be left on the server; delete it with `varibatch datasets`");
  }
}

}  // namespace varibatch::cli
