#include <algorithm>

#include "absl/strings/str_format.h"
#include "client/cli/commands.h"
#include "client/cli/messages.h"
#include "client/cli/named_data.h"
#include "client/cli/reading.h"
#include "client/cli/terminal.h"
#include "core/base/error.h"
#include "core/io/npy.h"

namespace varibatch::cli {
namespace {

using Table = std::vector<std::vector<std::string>>;

// Keeps a request near 1 MiB, and within the protocol's limit on rows and points.
constexpr Index kValuesPerRequest = Index{1} << 18;

std::string Number(double value) { return absl::StrFormat("%.4g", value); }
std::string Percent(double share) { return absl::StrFormat("%.2f%%", 100 * share); }

void PrintInspection(const client::Inspection& inspection) {
  const v1::SamplerSummary& summary = inspection.summary;
  std::vector<double> sorted = inspection.marginals;
  std::ranges::sort(sorted);
  // Rows that the plan leaves out come first.
  sorted.erase(sorted.begin(), sorted.end() - summary.plan().drawable_rows());
  const double uniform =
      static_cast<double>(summary.plan().spec().batch_size()) / static_cast<double>(sorted.size());
  Table figures = {{"", "this sampler", "uniform"},
                   {"mean MMD", Number(summary.mean_mmd()), Number(summary.uniform_mean_mmd())},
                   {"least marginal", Number(sorted.front()), Number(uniform)},
                   {"median marginal", Number(sorted[sorted.size() / 2]), Number(uniform)},
                   {"greatest marginal", Number(sorted.back()), Number(uniform)},
                   {"filled rows a batch", Number(summary.mean_filled()), "0"}};
  if (summary.has_mean_nearest_distance()) {
    figures.push_back({"distance to the nearest in the batch",
                       Number(summary.mean_nearest_distance()),
                       Number(summary.uniform_mean_nearest_distance())});
  }
  PrintTable(figures);
  Table shares = {{}, {"label", "of the dataset", "of the batches"}};
  for (const v1::ClassShare& share : summary.class_shares()) {
    shares.push_back({share.label(), Percent(share.dataset_share()), Percent(share.batch_share())});
  }
  if (!summary.class_shares().empty()) PrintTable(shares);
  Table pairs = {{}, {"distance from", "to", "pair correlation (below 1 is repulsion)"}};
  for (const v1::PairCorrelationBin& bin : summary.pair_correlation()) {
    pairs.push_back({Number(bin.lower_distance()), Number(bin.upper_distance()),
                     absl::StrFormat("%.3f", bin.correlation())});
  }
  PrintTable(pairs);
}

v1::RowSet ToRowSet(const std::string& dataset, const std::string& rows) {
  v1::RowSet set;
  set.set_dataset(dataset);
  if (!rows.empty()) std::ranges::copy(ToRows(rows), RepeatedFieldBackInserter(set.mutable_rows()));
  return set;
}

void PrintTest(const v1::TestResult& result, bool json) {
  if (json) {
    Print(ToJson(result));
    return;
  }
  PrintTable({{"statistic", Number(result.statistic())},
              {"estimator", result.estimator()},
              {"p-value",
               absl::StrFormat("%.4g (%d permutations)", result.p_value(), result.permutations())},
              {"kernel", ToJson(result.kernel())}});
}

}  // namespace

void Inspect(const client::Options& options, const InspectFlags& flags) {
  v1::InspectSamplerRequest request;
  *request.mutable_spec() = ToSpec(flags.sampler);
  if (flags.batches) request.set_batches(*flags.batches);
  const NamedData data(options, flags.data);
  request.set_dataset(data.dataset());
  HoldLargeTarget(data.client(), data.dataset(), *request.mutable_spec()->mutable_target());
  const client::Inspection inspection = data.client().InspectSampler(request, ShowPreparation);
  if (flags.json) {
    Print(ToJson(inspection.summary));
  } else {
    NotePlan(inspection.summary.plan());
    PrintInspection(inspection);
  }
  if (flags.marginals_file.empty()) return;
  WriteNpy<double>(flags.marginals_file, inspection.marginals, {std::ssize(inspection.marginals)});
}

void EvaluateEmbedding(const client::Options& options, const EmbeddingFlags& flags) {
  const client::Client client(options);
  v1::EvaluateMeanEmbeddingRequest request;
  request.set_dataset(flags.dataset);
  *request.mutable_kernel() = ToKernel(flags.kernel);
  *request.mutable_target() = ToTarget(flags.target);
  HoldLargeTarget(client, flags.dataset, *request.mutable_target());
  const auto print_values = [&](Index first) {
    const auto response = client.EvaluateMeanEmbedding(request);
    if (first == 0) {
      Note("kernel: " + ToJson(response.kernel()));
      Note("approximation: " + ToJson(response.approximation()));
    }
    for (const double value : response.values()) Print(absl::StrFormat("%.9g", value));
  };
  const v1::DatasetInfo info = client.DescribeDataset(flags.dataset);
  if (flags.points_file.empty()) {
    const auto rows = ToRows(flags.rows.empty() ? absl::StrCat("0:", info.rows()) : flags.rows);
    for (Index first = 0; first < std::ssize(rows); first += kValuesPerRequest) {
      const Index last = std::min(first + kValuesPerRequest, std::ssize(rows));
      request.mutable_rows()->Assign(rows.begin() + first, rows.begin() + last);
      print_values(first);
    }
    return;
  }
  DatasetSource source;
  source.features = flags.points_file;
  const auto points = ReadAndReport(source);
  if (points->projected_from > 0) {
    Fail(Reason::kLimitExceeded, flags.points_file,
         ": is too large to be made dense; give fewer points");
  }
  if (points->columns() != info.columns()) {
    Fail(Reason::kInvalidData, flags.points_file, ": the points have ", points->columns(),
         " columns and the dataset ", info.columns(), "; give one point in each row");
  }
  const Index at_once = CeilDiv(kValuesPerRequest, points->columns());
  for (Index first = 0; first < points->rows(); first += at_once) {
    const Index count = std::min(at_once, points->rows() - first);
    request.set_points(reinterpret_cast<const char*>(points->features.Row(first).data()),
                       count * points->columns() * sizeof(float));
    print_values(first);
  }
}

void TestMmd(const client::Options& options, const TestFlags& flags) {
  if (flags.second.empty() && (flags.first_rows.empty() || flags.second_rows.empty())) {
    Fail(Reason::kInvalidRequest,
         "there is only one sample; name a second dataset, or give --first-rows and --second-rows");
  }
  v1::TestMmdRequest request;
  *request.mutable_first() = ToRowSet(flags.first, flags.first_rows);
  *request.mutable_second() =
      ToRowSet(flags.second.empty() ? flags.first : flags.second, flags.second_rows);
  *request.mutable_kernel() = ToKernel(flags.kernel);
  if (flags.permutations) request.set_permutations(*flags.permutations);
  request.set_seed(flags.seed);
  PrintTest(client::Client(options).TestMmd(request), flags.json);
}

void TestHsic(const client::Options& options, const TestFlags& flags) {
  v1::TestHsicRequest request;
  request.set_dataset(flags.first);
  request.set_other_dataset(flags.second);
  *request.mutable_kernel() = ToKernel(flags.kernel);
  *request.mutable_other_kernel() = ToKernel(flags.other_kernel);
  if (flags.permutations) request.set_permutations(*flags.permutations);
  request.set_seed(flags.seed);
  PrintTest(client::Client(options).TestHsic(request), flags.json);
}

}  // namespace varibatch::cli
