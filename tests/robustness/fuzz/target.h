#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string_view>

#include "core/base/error.h"
#include "core/base/memory_budget.h"

// libFuzzer's entry point, which each target defines.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace varibatch::fuzz {

inline void Expect(bool holds, std::string_view promise) {
  if (holds) return;
  std::cerr << "broken: " << promise << '\n';
  std::abort();
}

// Any input may be refused with an Error. Any other exception, or a crash, is a finding.
template <typename Body>
int Try(const uint8_t* data, size_t size, const Body& body) {
  MemoryBudget::Global().set_limit(Index{256} << 20);
  try {
    body(std::string_view(reinterpret_cast<const char*>(data), size));
  } catch (const Error& error) {
    Expect(error.reason() != Reason::kInternal, error.what());
  }
  return 0;
}

}  // namespace varibatch::fuzz
