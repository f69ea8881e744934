#include "client/cli/report_files.h"

#include "client/cli/terminal.h"
#include "client/cli/training_setup.h"
#include "client/reference/report/report.h"

namespace varibatch::cli {

ReportFiles::ReportFiles(std::string page, std::string results)
    : page_(std::move(page)), results_(std::move(results)) {
  CheckWritable(page_);
  if (!results_.empty()) CheckWritable(results_);
}

void ReportFiles::Write(const std::string& results_json) const {
  if (!results_.empty()) WriteText(results_, results_json);
  WriteText(page_, report::HtmlPage(results_json));
  Print("Report: " + page_);
}

}  // namespace varibatch::cli
