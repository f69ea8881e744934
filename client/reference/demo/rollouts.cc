#include "client/reference/demo/rollouts.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "client/reference/compare/statistics.h"
#include "varibatch/curriculum.h"

namespace varibatch::demo {
namespace {

constexpr Index kPrompts = 8192;
constexpr Index kStepPrompts = 16;
constexpr int kRollouts = 8;
constexpr Index kMostSteps = 1000;
constexpr double kGoal = 0.75;
// The policy begins knowing the first subjects, and no answer to the last ones is ever accepted.
constexpr int kKnown = 6;
constexpr int kSolvable = 10;
constexpr int kSubjects = 12;
constexpr int kAnswers = 4;
constexpr int kDetails = 8;

using Details = std::array<float, kDetails>;
using Chances = std::array<double, kAnswers>;

struct Prompt {
  int subject;
  Details details;
  int answer;
};

// For each subject, a linear softmax over the answers.
struct Policy {
  Chances ChancesOf(const Prompt& prompt) const {
    Chances chances{};
    std::ranges::transform(weights[prompt.subject], chances.begin(), [&](const Details& each) {
      return std::inner_product(each.begin(), each.end(), prompt.details.begin(), 0.0);
    });
    const double highest = std::ranges::max(chances);
    double sum = 0;
    for (double& chance : chances) sum += chance = std::exp(chance - highest);
    for (double& chance : chances) chance /= sum;
    return chances;
  }

  std::array<std::array<Details, kAnswers>, kSubjects> weights{};
};

struct RewardTask {
  explicit RewardTask(Random random) : prompts(kPrompts), held_out(2048) {
    Policy teacher;
    for (int subject = 0; subject < kSubjects; ++subject) {
      for (Details& weights : teacher.weights[subject])
        std::ranges::generate(weights, [&] { return 10 * Normal(random); });
      if (subject < kKnown) start.weights[subject] = teacher.weights[subject];
    }
    for (std::vector<Prompt>* part : {&prompts, &held_out}) {
      for (Prompt& prompt : *part) {
        prompt.subject = static_cast<int>(random.Below(kSubjects));
        std::ranges::generate(prompt.details, [&] { return Normal(random); });
        const Chances chances = teacher.ChancesOf(prompt);
        prompt.answer = static_cast<int>(std::ranges::max_element(chances) - chances.begin());
      }
    }
    // As an embedding would, they show a prompt's subject through noise.
    for (const Prompt& prompt : prompts) {
      for (int subject = 0; subject < kSubjects; ++subject)
        features.push_back((subject == prompt.subject ? 1.0F : 0.0F) + 0.15F * Normal(random));
    }
  }

  double HeldOutReward(const Policy& policy) const {
    double sum = 0;
    for (const Prompt& prompt : held_out)
      sum += prompt.subject < kSolvable ? policy.ChancesOf(prompt)[prompt.answer] : 0;
    return sum / static_cast<double>(held_out.size());
  }

  Policy start;
  std::vector<Prompt> prompts;
  std::vector<Prompt> held_out;
  std::vector<float> features;
};

// Sets the rewards of the policy's rollouts, and adds `rate` times GRPO's gradient to `next`.
void RollOut(const Policy& policy, const Prompt& prompt, double rate, Random& random,
             std::span<double> rewards, Policy& next) {
  const Chances chances = policy.ChancesOf(prompt);
  std::array<int, kRollouts> answers{};
  for (int i = 0; i < kRollouts; ++i) {
    double point = random.Unit();
    while (answers[i] < kAnswers - 1 && (point -= chances[answers[i]]) >= 0) ++answers[i];
    rewards[i] = prompt.subject < kSolvable && answers[i] == prompt.answer ? 1 : 0;
  }
  const auto [mean, deviation] = compare::SpreadOf(rewards);
  // The advantages add up to zero, so the softmax's own term drops out.
  for (int i = 0; i < kRollouts && deviation > 0; ++i) {
    const auto step = static_cast<float>(rate * (rewards[i] - mean) / deviation / kRollouts);
    for (int t = 0; t < kDetails; ++t)
      next.weights[prompt.subject][answers[i]][t] += step * prompt.details[t];
  }
}

// Rollouts and held-out reward after each step, up to the goal. Without a client, it shuffles.
std::vector<std::array<double, 2>> TrainToGoal(const RewardTask& task, const client::Client* client,
                                               double rate, uint64_t seed) {
  Random random(seed);
  std::vector<int64_t> order(kPrompts);
  std::iota(order.begin(), order.end(), 0);
  std::optional<client::Curriculum> curriculum;
  if (client != nullptr) {
    v1::CurriculumHeader header;
    header.set_dataset("prompts");
    header.mutable_spec()->set_batch_size(kStepPrompts);
    header.mutable_spec()->set_seed(seed);
    curriculum.emplace(*client, header);
  }
  Policy policy = task.start;
  std::vector<double> rewards(kStepPrompts * kRollouts);
  std::vector<std::array<double, 2>> curve = {{0, task.HeldOutReward(policy)}};
  for (Index step = 0; step < kMostSteps && curve.back()[1] < kGoal; ++step) {
    const auto first = order.begin() + step * kStepPrompts % kPrompts;
    if (first == order.begin()) random.Shuffle<int64_t>(order);
    const client::Prompts drawn =
        curriculum ? curriculum->Draw() : client::Prompts{step, {first, first + kStepPrompts}};
    Policy next = policy;
    for (Index i = 0; i < kStepPrompts; ++i) {
      RollOut(policy, task.prompts[drawn.rows[i]], rate, random,
              std::span(rewards).subspan(i * kRollouts, kRollouts), next);
    }
    if (curriculum) curriculum->Report(drawn, rewards);
    policy = next;
    curve.push_back(
        {static_cast<double>((step + 1) * std::ssize(rewards)), task.HeldOutReward(policy)});
  }
  return curve;
}

Side AtBestRate(std::string name, const RewardTask& task, const client::Client* client,
                uint64_t seed) {
  const auto cost = [&](double rate) {
    double sum = 0;
    for (int run = kRuns; run < 2 * kRuns; ++run)
      sum += TrainToGoal(task, client, rate, seed + run).back()[0];
    return sum;
  };
  constexpr std::array kRates = {0.125, 0.25, 0.5, 1.0, 2.0};
  std::array<double, kRates.size()> costs{};
  std::ranges::transform(kRates, costs.begin(), cost);
  const double rate = kRates[std::ranges::min_element(costs) - costs.begin()];
  Side side{std::move(name)};
  for (int run = 0; run < kRuns; ++run) {
    const auto curve = TrainToGoal(task, client, rate, seed + run);
    side.costs.push_back(curve.back()[0]);
    if (run == 0) side.points = curve;
  }
  return side;
}

}  // namespace

Saving SaveRollouts(const client::Client& client, uint64_t seed) {
  const RewardTask task{Random(seed)};
  client.UploadDataset("prompts", {.columns = kSubjects, .features = task.features});
  return {
      .title = "Rollouts",
      .description =
          "A small policy learns by GRPO until its held-out reward is 0.75, each side at its "
          "best learning rate. It can already solve half of the prompts, and a sixth have a "
          "broken checker. Those give no gradient, and the curriculum learns to pass them over.",
      .python = "attach(grpo_trainer)",
      .unit = "rollouts",
      .picture = "Held-out reward by rollouts",
      .x = "rollouts",
      .y = "held-out reward",
      .shuffle = AtBestRate("shuffle", task, nullptr, seed),
      .ours = AtBestRate("curriculum", task, &client, seed)};
}

}  // namespace varibatch::demo
