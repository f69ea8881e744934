#include "client/reference/train/towers.h"

#include <algorithm>
#include <cmath>

#include "client/reference/train/softmax.h"
#include "core/io/npy.h"
#include "core/simd/vectors.h"

namespace varibatch::train {
namespace {

// That of Sentence Transformers' ranking loss.
constexpr float kCosineScale = 20;
constexpr Index kPairsAtOnce = 256;
// Evaluation compares every row with every partner.
constexpr Index kMostTestPairs = 5000;
constexpr Index kMostTrainingPairs = 1000;

bool AreEqualRows(const Dataset& data, Index first, Index second) {
  std::array<std::vector<Entry>, 2> entries;
  ReadNonzeros(data, first, entries[0]);
  ReadNonzeros(data, second, entries[1]);
  return entries[0] == entries[1];
}

}  // namespace

Towers::Towers(const Task& task, Index width, Random random)
    : task_(task),
      width_(width),
      partner_standardizer_(*task.train_partners, task.standardizer.centers()),
      towers_{Tower{task.standardizer, task.train->source_columns(), 0},
              Tower{partner_standardizer_, task.train_partners->source_columns(),
                    width * task.train->source_columns()}} {
  parameters_ = Buffer<float>(width, towers_[0].columns + towers_[1].columns);
  for (const Tower& tower : towers_) {
    // Sides of equal columns start with equal maps, which keeps what one encoder knew of both.
    Random draws = random.Fork(tower.columns);
    for (float& weight : parameters_.Slice(tower.offset, tower.offset + width * tower.columns)) {
      weight = static_cast<float>((2 * draws.Unit() - 1) *
                                  std::sqrt(3 / Standardizer::kMeanSquaredNorm));
    }
  }
}

Vectors Towers::Embed(Tower& tower, const Dataset& data, std::span<const Index> rows) {
  const Index count = std::ssize(rows);
  tower.standardizer.Gather(data, rows, tower.inputs.Reserve(count * tower.columns));
  float* embeddings = tower.embeddings.Reserve(count * width_);
  tower.forward.Multiply({tower.inputs.data(), count, tower.columns},
                         {&parameters_[tower.offset], width_, tower.columns}, embeddings);
  tower.inverse_norms.resize(count);
  for (Index i = 0; i < count; ++i) {
    const std::span<float> embedding(embeddings + i * width_, width_);
    const float squared_norm = Dot(embedding.data(), embedding.data(), width_);
    tower.inverse_norms[i] = 1 / std::sqrt(squared_norm + 1e-12F);
    for (float& value : embedding) value *= tower.inverse_norms[i];
  }
  return {embeddings, count, width_};
}

float* Towers::Cosines(Vectors rows, Vectors partners) {
  comparing_.Multiply(rows, partners, cosines_.Reserve(rows.count * partners.count));
  return cosines_.data();
}

void Towers::Backward(Tower& tower, Vectors errors, Vectors others, std::span<float> gradient) {
  const Index count = errors.count;
  float* pulls = pulls_.Reserve(count * width_);
  pulling_.Multiply(errors, others.Transposed(), pulls);
  for (Index i = 0; i < count; ++i) {
    // An embedding keeps its length, so only the pull across it counts.
    const std::span<float> pull(pulls + i * width_, width_);
    const float* embedding = &tower.embeddings[i * width_];
    AddScaled(embedding, -Dot(embedding, pull.data(), width_), width_, pull.data());
    for (float& value : pull) value *= tower.inverse_norms[i];
  }
  tower.backward.Multiply(Vectors{pulls, count, width_}.Transposed(),
                          Vectors{tower.inputs.data(), count, tower.columns}.Transposed(),
                          &gradient[tower.offset]);
}

void Towers::Gradient(Batch batch, std::span<float> gradient) {
  const Index count = std::ssize(batch.rows);
  const Vectors rows = Embed(towers_[0], *task_.train, batch.rows);
  const Vectors partners = Embed(towers_[1], *task_.train_partners, batch.rows);
  signals_.assign(rows.data, rows.data + count * width_);
  AddScaled(partners.data, 1, count * width_, signals_.data());
  float* cosines = Cosines(rows, partners);
  for (Index i = 0; i < count; ++i) {
    const std::span<float> errors(cosines + i * count, count);
    for (float& cosine : errors) cosine *= kCosineScale;
    Softmax(errors, i);
    errors[i] -= 1;
    for (float& error : errors)
      error *= kCosineScale * batch.weights[i] / static_cast<float>(count);
  }
  const Vectors errors{cosines, count, count};
  Backward(towers_[0], errors, partners, gradient);
  Backward(towers_[1], errors.Transposed(), rows, gradient);
}

Metrics Towers::ScoreOn(const std::string& prefix, const Dataset& data, const Dataset& partners,
                        Index most_rows) {
  const std::vector<Index> rows = SomeRows(data, most_rows);
  const Index count = std::ssize(rows);
  const auto part_from = [&](Index first) {
    return std::span(rows).subspan(first, std::min(kPairsAtOnce, count - first));
  };
  Buffer<float> candidates(count, width_);
  for (Index first = 0; first < count; first += kPairsAtOnce) {
    const Vectors part = Embed(towers_[1], partners, part_from(first));
    std::copy_n(part.data, part.count * width_, &candidates[first * width_]);
  }
  double loss = 0;
  double found = 0;
  for (Index first = 0; first < count; first += kPairsAtOnce) {
    const Vectors part = Embed(towers_[0], data, part_from(first));
    float* next = Cosines(part, {candidates.data(), count, width_});
    for (Index i = first; i < first + part.count; ++i) {
      const std::span<float> logits(std::exchange(next, next + count), count);
      // A copy of the right partner is right too.
      const Index nearest = std::ranges::max_element(logits) - logits.begin();
      if (nearest == i || AreEqualRows(partners, rows[nearest], rows[i])) ++found;
      for (float& cosine : logits) cosine *= kCosineScale;
      loss += Softmax(logits, i);
    }
  }
  return {{prefix + "_loss", loss / static_cast<double>(count)},
          {prefix + "_recall", found / static_cast<double>(count)}};
}

Metrics Towers::Evaluate() {
  Metrics metrics = ScoreOn("train", *task_.train, *task_.train_partners, kMostTrainingPairs);
  if (task_.test != nullptr) {
    metrics.merge(ScoreOn("test", *task_.test, *task_.test_partners, kMostTestPairs));
  }
  return metrics;
}

void Towers::Save(const std::filesystem::path& folder) const {
  for (const Tower& tower : towers_) {
    auto weights = Buffer<float>::CopyOf(
        parameters_.Slice(tower.offset, tower.offset + width_ * tower.columns));
    Buffer<float> bias(width_);
    tower.standardizer.FoldInto(weights, bias);
    const std::string prefix = tower.offset == 0 ? "" : "partner_";
    WriteNpy<float>(folder / (prefix + "weights.npy"), weights, {width_, tower.columns});
    WriteNpy<float>(folder / (prefix + "bias.npy"), bias, {width_});
  }
}

}  // namespace varibatch::train
