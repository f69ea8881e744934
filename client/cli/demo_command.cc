#include "absl/strings/str_format.h"
#include "client/cli/commands.h"
#include "client/cli/local_server.h"
#include "client/cli/report_files.h"
#include "client/cli/terminal.h"
#include "client/reference/compare/statistics.h"
#include "client/reference/demo/packing.h"
#include "client/reference/demo/rollouts.h"
#include "client/reference/report/report.h"

namespace varibatch::cli {
namespace {

constexpr std::string_view kDemoNotice =
    "All of this data is generated, to show what Varibatch can save. Each figure is a mean over "
    "five runs, ± the standard deviation. Your own job's logs show what it saves there.";

std::vector<std::string> BarOf(const demo::Side& side, double longest) {
  constexpr double kWidth = 40;
  const auto [mean, deviation] = compare::SpreadOf(side.costs);
  const int digits = longest >= 100 ? 0 : 2;
  return {side.name, absl::StrFormat("%.*f ± %.*f", digits, mean, digits, deviation),
          std::string(std::lround(kWidth * mean / longest), '#')};
}

void Show(const demo::Saving& saving) {
  Print("== " + saving.title + ": " + saving.python + " ==");
  PrintParagraph(saving.description);
  const double longest = std::max(compare::SpreadOf(saving.shuffle.costs).mean,
                                  compare::SpreadOf(saving.ours.costs).mean);
  PrintTable(
      {{}, {"", saving.unit}, BarOf(saving.shuffle, longest), BarOf(saving.ours, longest), {}});
}

}  // namespace

void Demo(const DemoFlags& flags) {
  const ReportFiles files(flags.report_file, flags.results_file);
  const LocalServer server;
  const client::Client client({.server = server.address(), .retry_timeout = {}});
  PrintParagraph(kDemoNotice);
  Print("");
  const auto [tokens, waits] = demo::SaveTokensAndWaits(client, flags.seed);
  const std::array savings = {demo::SaveRollouts(client, flags.seed), tokens, waits};
  std::ranges::for_each(savings, Show);
  files.Write(report::SavingsJson(kDemoNotice, savings));
}

}  // namespace varibatch::cli
