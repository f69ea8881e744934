#pragma once

#include <vector>

#include "client/reference/train/model.h"
#include "core/base/random.h"

namespace varibatch::train {

// Latent Dirichlet allocation by stochastic variational inference (Hoffman, Blei, Wang and Paisley,
// JMLR 2013). Rows are documents and columns count words. The parameters are lambda, each topic's
// Dirichlet posterior over words, stored word by word. The natural gradient is
//   lambda - (eta + N * mean over the batch of weight * the document's expected counts),
// so SVI is gradient descent with a learning rate of at most 1.
class Lda : public Model {
 public:
  Lda(const Task& task, const ModelOptions& options, Random random);

  void Gradient(Batch batch, std::span<float> gradient) override;
  // Negative weights or momentum can take lambda below the prior.
  void Constrain() override;
  // Perplexity by document completion: half of each document's words predict the other half.
  Metrics Evaluate() override;
  void Save(const std::filesystem::path& folder) const override;
  std::vector<Topic> TopWords(Index count) const override;

 private:
  // Call after lambda has changed.
  void SumTopics();
  std::vector<double> TopicSums() const;
  // exp E[log beta] of one word under each topic, worked out at most once for each SumTopics.
  const double* WordFactors(Index word);
  // Sets gamma_ and topic_factors_ to the document's posterior over topics.
  void Infer(std::span<const Entry> document);
  // The sum over topics of the document's factor times the word's.
  double Normalizer(const double* word_factors) const;
  double PerplexityOn(const Dataset& data);

  const Task& task_;
  Index topics_;
  Index words_;
  double alpha_;
  float eta_;

  std::vector<double> topic_sums_;
  std::vector<double> sum_digammas_;
  Buffer<double> word_factors_;
  std::vector<bool> word_is_current_;
  std::vector<double> gamma_;
  // exp E[log theta].
  std::vector<double> topic_factors_;
};

}  // namespace varibatch::train
