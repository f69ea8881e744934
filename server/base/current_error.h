#pragma once

#include <exception>
#include <new>

#include "core/base/error.h"

namespace varibatch::server {

// The exception being handled, as an Error. Call it only inside a catch block.
inline Error CurrentError() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Reason::kMemoryExhausted, "the server ran out of memory; lower its --max-memory"};
  } catch (const std::exception& error) {
    return {Reason::kInternal, error.what()};
  }
}

inline Error Cancelled() { return {Reason::kCancelled, "the call was cancelled"}; }

inline Error ShuttingDown() {
  return {Reason::kShuttingDown, "the server is shutting down; try again, or try another replica"};
}

}  // namespace varibatch::server
