#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "client/reference/train/task.h"

namespace varibatch::train {

// Rows of a task's training data, and a weight for each.
struct Batch {
  std::span<const Index> rows;
  std::span<const float> weights;
};

// By name, such as "test_loss".
using Metrics = std::map<std::string, double>;

struct WordShare {
  Index column;
  double share;
};
using Topic = std::vector<WordShare>;

// What stochastic gradient descent needs to know of a model. It refers to its Task.
class Model {
 public:
  virtual ~Model() = default;

  std::span<float> parameters() { return parameters_; }

  // Overwrites `gradient` with the mean over the batch of weight times the row's gradient.
  virtual void Gradient(Batch batch, std::span<float> gradient) = 0;
  // For each row of the last batch: a classifier's gradient at its outputs, or a pair's embedding.
  virtual std::span<const float> signals() const { return {}; }
  // Moves parameters that a step took out of their domain back into it.
  virtual void Constrain() {}

  // On the training rows, and on the held-out rows if there are any.
  virtual Metrics Evaluate() = 0;
  // Writes .npy files that apply to the features as the user gave them.
  virtual void Save(const std::filesystem::path& folder) const = 0;
  // Each topic's likeliest words, for a model that has topics.
  virtual std::vector<Topic> TopWords(Index /*count*/) const { return {}; }

 protected:
  Buffer<float> parameters_;
};

struct ModelOptions {
  // softmax, mlp, kmeans, lda or towers.
  std::string kind;
  bool classifies() const { return kind == "softmax" || kind == "mlp"; }
  bool matches_pairs() const { return kind == "towers"; }

  Index hidden = 64;
  Index clusters = 10;
  Index topics = 10;
  // The Dirichlet priors of LDA: on a document's topics, and on a topic's words.
  double alpha = 0.1;
  double eta = 0.05;
};

// The seed decides the initial parameters.
std::unique_ptr<Model> MakeModel(const Task& task, const ModelOptions& options, uint64_t seed);

}  // namespace varibatch::train
