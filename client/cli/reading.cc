#include "client/cli/reading.h"

#include "absl/strings/str_cat.h"
#include "client/cli/terminal.h"

namespace varibatch::cli {

std::shared_ptr<const Dataset> ReadAndReport(DatasetSource source, ReadReport* report) {
  ReadReport unasked;
  if (report == nullptr) report = &unasked;
  source.keep_sparse = true;
  auto data = ReadDataset(source, report);
  Note(absl::StrCat(source.features.native(), ": ", report->summary));
  return data;
}

}  // namespace varibatch::cli
