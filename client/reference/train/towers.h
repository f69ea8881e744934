#pragma once

#include <array>
#include <vector>

#include "client/reference/train/model.h"
#include "client/reference/train/multiplier.h"
#include "core/base/random.h"

namespace varibatch::train {

// An embedding model for pairs: one linear map for the rows and one for their partners. A row's
// loss is the cross-entropy of finding its own partner among those of the batch, by scaled cosines.
class Towers : public Model {
 public:
  Towers(const Task& task, Index width, Random random);

  void Gradient(Batch batch, std::span<float> gradient) override;
  // The sum of each pair's two embeddings.
  std::span<const float> signals() const override { return signals_; }
  // Recall is the share of rows whose own partner is the nearest of all that are evaluated.
  Metrics Evaluate() override;
  void Save(const std::filesystem::path& folder) const override;

 private:
  // Its parameters are `width_` rows of `columns` weights.
  struct Tower {
    const Standardizer& standardizer;
    Index columns;
    Index offset;
    // For the rows in hand.
    Buffer<float> inputs{};
    Buffer<float> embeddings{};
    std::vector<float> inverse_norms{};
    Multiplier forward{};
    Multiplier backward{};
  };

  // At length 1. They last until the tower embeds other rows.
  Vectors Embed(Tower& tower, const Dataset& data, std::span<const Index> rows);
  // `errors` holds the loss's gradient at the cosines, with a vector for each of the tower's rows.
  void Backward(Tower& tower, Vectors errors, Vectors others, std::span<float> gradient);
  float* Cosines(Vectors rows, Vectors partners);
  Metrics ScoreOn(const std::string& prefix, const Dataset& data, const Dataset& partners,
                  Index most_rows);

  const Task& task_;
  Index width_;
  Standardizer partner_standardizer_;
  std::array<Tower, 2> towers_;
  Buffer<float> cosines_;
  Buffer<float> pulls_;
  std::vector<float> signals_;
  Multiplier comparing_;
  Multiplier pulling_;
};

}  // namespace varibatch::train
