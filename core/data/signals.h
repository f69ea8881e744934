#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "core/base/buffer.h"

namespace varibatch {

// The numbers are in stored files.
enum class SignalKind : uint8_t {
  // Of a row's loss, at a model's outputs.
  kGradient = 0,
  kEmbedding = 1,
};

// What a trainer sends for each row, which decides how it is kept.
struct SignalForm {
  // Wider gradients are projected to this many columns.
  static constexpr Index kWidestGradient = 48;

  // Refuses a width that is out of range.
  Index RowBytes() const;
  // Writes one row's signal as it is kept. A gradient is unchanged, or goes through a fixed random
  // projection that keeps dot products on average. That would lose an embedding's neighbours, so it
  // keeps every column, as a byte, and loses its length. Refuses values that are not finite.
  void Keep(Index row, std::span<const float> signal, std::span<std::byte> kept) const;
  // For a message: "384 columns of embeddings".
  std::string Describe() const;
  // Whether signals of this form may join those of `earlier`. A trainer may narrow its gradients
  // itself, to the width at which the earlier ones are kept.
  bool Continues(SignalForm earlier) const {
    const bool narrowed = kind == SignalKind::kGradient && columns == kWidestGradient;
    return kind == earlier.kind &&
           (narrowed ? earlier.columns >= columns : earlier.columns == columns);
  }

  bool operator==(const SignalForm&) const = default;

  Index columns = 0;
  SignalKind kind = SignalKind::kGradient;
};

// What a model said of some or all rows of a dataset. Immutable.
struct Signals {
  // `kept` has a signal for each of the dataset's rows, and `reported` is 1 for those that are set.
  static std::shared_ptr<const Signals> Create(SignalForm form, Buffer<std::byte> kept,
                                               Buffer<uint8_t> reported);

  Index rows() const { return reported.size(); }
  // The values that are kept for each row.
  Index width() const;
  std::span<const float> Gradient(Index row) const {
    return {reinterpret_cast<const float*>(kept.data()) + row * width(),
            static_cast<size_t>(width())};
  }
  std::span<const int8_t> Embedding(Index row) const {
    return {reinterpret_cast<const int8_t*>(kept.data()) + row * width(),
            static_cast<size_t>(width())};
  }

  SignalForm form;
  // Rows that were not reported are zeros.
  Buffer<std::byte> kept;
  Buffer<uint8_t> reported;
  // A hash of all the above.
  std::string id;
};

inline Index Signals::width() const {
  return form.kind == SignalKind::kEmbedding ? form.columns
                                             : std::min(form.columns, SignalForm::kWidestGradient);
}

}  // namespace varibatch
