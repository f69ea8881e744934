#pragma once

#include <memory>

#include "core/kernel/embedding.h"
#include "core/simd/dart_codes.h"

namespace varibatch {

// A DartCode for every row. The rests take a byte for each column, and are left out where memory
// has no room for them: they decide nothing that the full rows would not.
struct CodedRows {
  static std::shared_ptr<const CodedRows> Of(const Embedding& embedding, Computation& computation);

  Index stride() const { return Index{sizeof(DartCode)} + rest_bytes; }
  const DartCode& operator[](Index row) const {
    return *reinterpret_cast<const DartCode*>(&bytes[row * stride()]);
  }

  auto Fields() { return std::tie(pairs, rest_bytes, bytes); }

  // As in DartTest.
  Index pairs = 0;
  Index rest_bytes = 0;
  Buffer<std::byte> bytes;
};

}  // namespace varibatch
