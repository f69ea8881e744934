#include "client/cli/commands.h"
#include "client/cli/comparing.h"
#include "client/cli/local_server.h"
#include "client/cli/terminal.h"
#include "client/reference/problems/problems.h"

namespace varibatch::cli {
namespace {

constexpr std::string_view kDemoNotice =
    "All of this data is generated, and each problem was made to suit its method. Each method is "
    "set against a reshuffle, called uniform, at equal steps and each at its tuned learning rate. "
    "The models are "
    "so small that sampling can take most of the time. To learn what your own job gains, run "
    "varibatch compare on your data.";

std::string Show(const client::Client& client, const report::Subject& subject,
                 const CompareFlags& flags) {
  Print("== " + subject.title + " ==");
  PrintParagraph(subject.description);
  Print("");
  return CompareOn(client, subject, flags);
}

std::string ShowTopics(const client::Client& client, uint64_t seed) {
  CompareFlags flags;
  flags.training.model = {.kind = "lda", .topics = 12};
  flags.training.steps = 150;
  // Tuning begins near the reshuffle's best rate.
  flags.training.learning_rate = 0.004;
  flags.methods = {"poisson_disk", "kdpp"};
  flags.batch_size = 12;
  flags.seed = seed;
  // Whether a run finds a topic is luck in part, so this result varies most.
  flags.seeds = 12;
  return Show(
      client,
      {"Rare topics, by SVI", "documents", problems::RareTopics(Random(seed)),
       problems::TopicWords(),
       "A topic model learns 12 topics from generated documents. Eight of the topics are "
       "rare, with one document in 500 each. The test documents have all topics equally often, "
       "and a lower perplexity on them is better. These methods keep similar documents out "
       "of a batch."},
      flags);
}

std::string ShowRetrieval(const client::Client& client, uint64_t seed) {
  CompareFlags flags;
  flags.training.model = {.kind = "towers", .hidden = 32};
  flags.training.epochs = 4;
  flags.training.adam = true;
  flags.methods = {"neighbors"};
  flags.batch_size = 64;
  flags.seed = seed;
  return Show(client,
              {"Retrieval, with neighbours",
               "pairs",
               problems::Pairs(Random(seed)),
               {},
               "An embedding model learns to match two generated views of an item. Recall is the "
               "share of 2,000 test rows whose own partner it ranks first. Batches of neighbours "
               "give it wrong partners that are hard to tell from the right one."},
              flags);
}

std::string ShowNetwork(const client::Client& client, uint64_t seed) {
  CompareFlags flags;
  flags.training.model = {.kind = "mlp"};
  flags.training.epochs = 8;
  flags.training.adam = true;
  // Focus herds too, so herding alone shows how much of the gain is its own.
  flags.methods = {"herded_epochs", "herded_epochs --focus"};
  flags.batch_size = 50;
  flags.seed = seed;
  flags.seeds = 10;
  return Show(
      client,
      {"A network, with focus",
       "points",
       problems::MostlyEasyPoints(Random(seed)),
       {},
       "A small network learns the classes of generated points. Nine points in ten are easy, and "
       "the rest lie on four spirals. Herding makes each batch resemble the data. Focus also draws "
       "the hard rows more often, with weights that keep the objective the same."},
      flags);
}

}  // namespace

void Demo(const DemoFlags& flags) {
  const ReportFiles files(flags.report_file, flags.results_file);
  const LocalServer server;
  const client::Client client({.server = server.address(), .retry_timeout = {}});
  PrintParagraph(kDemoNotice);
  Print("");
  files.Write(
      report::CollectedJson("generated data", std::string(kDemoNotice),
                            {ShowTopics(client, flags.seed), ShowRetrieval(client, flags.seed),
                             ShowNetwork(client, flags.seed)}));
}

}  // namespace varibatch::cli
