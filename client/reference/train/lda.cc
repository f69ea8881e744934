#include "client/reference/train/lda.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/base/error.h"
#include "core/io/npy.h"

namespace varibatch::train {
namespace {

constexpr int kMostInferenceRounds = 50;
constexpr double kSettledChange = 0.01;
constexpr Index kMostEvaluatedDocuments = 2000;

// By the recurrence up to 6, then the asymptotic series.
double Digamma(double x) {
  double sum = 0;
  while (x < 6) sum -= 1 / x++;
  const double f = 1 / (x * x);
  return sum + std::log(x) - 0.5 / x - f * (1.0 / 12 - f * (1.0 / 120 - f / 252));
}

void ReadDocument(const Dataset& data, Index row, std::vector<Entry>& document) {
  ReadNonzeros(data, row, document);
  for (const auto [column, count] : document) {
    if (count > 0) continue;
    Fail(Reason::kInvalidData, "a document has ", count, " in column ", column,
         " (counting from 0); LDA needs word counts, which are never negative");
  }
}

// A coin for each occurrence of a word decides whether it is seen. Beyond 63, they go in lots.
float SeenPart(float count, Random& random) {
  const int lots = static_cast<int>(std::min(std::ceil(count), 63.0F));
  return count * static_cast<float>(std::popcount(random.Bits() >> (64 - lots))) /
         static_cast<float>(lots);
}

}  // namespace

Lda::Lda(const Task& task, const ModelOptions& options, Random random)
    : task_(task),
      topics_(options.topics),
      words_(task.train->source_columns()),
      alpha_(options.alpha),
      eta_(static_cast<float>(options.eta)),
      word_factors_(words_, topics_),
      gamma_(topics_),
      topic_factors_(topics_) {
  parameters_ = Buffer<float>(words_, topics_);
  // The mean and spread of the customary Gamma(100, 0.01).
  for (float& lambda : parameters_) lambda = static_cast<float>(0.83 + 0.34 * random.Unit());
}

std::vector<double> Lda::TopicSums() const {
  std::vector<double> sums(topics_);
  for (Index word = 0; word < words_; ++word) {
    for (Index k = 0; k < topics_; ++k) sums[k] += parameters_[word * topics_ + k];
  }
  return sums;
}

void Lda::SumTopics() {
  sum_digammas_ = topic_sums_ = TopicSums();
  for (double& value : sum_digammas_) value = Digamma(value);
  word_is_current_.assign(words_, false);
}

const double* Lda::WordFactors(Index word) {
  double* factors = &word_factors_[word * topics_];
  if (word_is_current_[word]) return factors;
  word_is_current_[word] = true;
  for (Index k = 0; k < topics_; ++k) {
    // The floor keeps a word that no topic has yet from being impossible under a tiny eta.
    factors[k] = std::exp(Digamma(parameters_[word * topics_ + k]) - sum_digammas_[k]) + 1e-100;
  }
  return factors;
}

double Lda::Normalizer(const double* word_factors) const {
  return std::inner_product(topic_factors_.begin(), topic_factors_.end(), word_factors, 1e-300);
}

void Lda::Infer(std::span<const Entry> document) {
  std::ranges::fill(gamma_, 1);
  std::ranges::fill(topic_factors_, 1);
  std::vector<double> pull(topics_);
  for (int round = 0; round < kMostInferenceRounds; ++round) {
    std::ranges::fill(pull, 0);
    for (const auto [word, count] : document) {
      const double* factors = WordFactors(word);
      const double ratio = count / Normalizer(factors);
      for (Index k = 0; k < topics_; ++k) pull[k] += ratio * factors[k];
    }
    double change = 0;
    for (Index k = 0; k < topics_; ++k) {
      const double gamma = alpha_ + topic_factors_[k] * pull[k];
      change += std::abs(gamma - std::exchange(gamma_[k], gamma));
      // The digamma of gamma's sum is common to all topics and cancels.
      topic_factors_[k] = std::exp(Digamma(gamma));
    }
    if (change < kSettledChange * static_cast<double>(topics_)) return;
  }
}

void Lda::Gradient(Batch batch, std::span<float> gradient) {
  SumTopics();
  for (Index i = 0; i < parameters_.size(); ++i) gradient[i] = parameters_[i] - eta_;
  const double rows_for_each =
      static_cast<double>(task_.train->rows()) / static_cast<double>(batch.rows.size());
  std::vector<Entry> document;
  for (size_t i = 0; i < batch.rows.size(); ++i) {
    ReadDocument(*task_.train, batch.rows[i], document);
    Infer(document);
    for (const auto [word, count] : document) {
      const double* factors = WordFactors(word);
      const double ratio = rows_for_each * batch.weights[i] * count / Normalizer(factors);
      for (Index k = 0; k < topics_; ++k) {
        gradient[word * topics_ + k] -= static_cast<float>(ratio * topic_factors_[k] * factors[k]);
      }
    }
  }
}

void Lda::Constrain() {
  for (float& lambda : parameters_) lambda = std::max(lambda, eta_);
}

double Lda::PerplexityOn(const Dataset& data) {
  Random random(0);
  double log_likelihood = 0;
  double predicted = 0;
  std::vector<Entry> document;
  for (const Index row : SomeRows(data, kMostEvaluatedDocuments)) {
    ReadDocument(data, row, document);
    std::vector<Entry> seen = document;
    for (Entry& entry : seen) entry.value = SeenPart(entry.value, random);
    Infer(seen);
    const double gamma_sum = std::reduce(gamma_.begin(), gamma_.end());
    for (size_t i = 0; i < document.size(); ++i) {
      const float* lambda = &parameters_[document[i].column * topics_];
      double probability = 0;
      for (Index k = 0; k < topics_; ++k) probability += gamma_[k] * lambda[k] / topic_sums_[k];
      const double unseen = document[i].value - seen[i].value;
      log_likelihood += unseen * std::log(probability / gamma_sum);
      predicted += unseen;
    }
  }
  if (predicted == 0) {
    Fail(Reason::kInvalidData, "the documents have too few words to score; give more of them");
  }
  return std::exp(-log_likelihood / predicted);
}

Metrics Lda::Evaluate() {
  SumTopics();
  Metrics metrics = {{"train_perplexity", PerplexityOn(*task_.train)}};
  if (task_.test != nullptr) metrics["test_perplexity"] = PerplexityOn(*task_.test);
  return metrics;
}

void Lda::Save(const std::filesystem::path& folder) const {
  Buffer<float> lambda(topics_, words_);
  for (Index i = 0; i < lambda.size(); ++i) {
    lambda[i] = parameters_[i % words_ * topics_ + i / words_];
  }
  WriteNpy<float>(folder / "topics.npy", lambda, {topics_, words_});
}

std::vector<Topic> Lda::TopWords(Index count) const {
  const std::vector<double> sums = TopicSums();
  std::vector<Topic> topics;
  for (Index k = 0; k < topics_; ++k) {
    Topic all;
    for (Index word = 0; word < words_; ++word) {
      all.push_back({word, parameters_[word * topics_ + k] / sums[k]});
    }
    std::ranges::partial_sort_copy(all, topics.emplace_back(std::min(count, words_)),
                                   std::greater(), &WordShare::share, &WordShare::share);
  }
  return topics;
}

}  // namespace varibatch::train
