#pragma once

namespace varibatch::cli {

struct Interrupted {
  int signal;
};

// From now on, the first SIGINT or SIGTERM only makes ThrowIfInterrupted throw Interrupted, so that
// destructors can tidy up. A second one ends the program at once.
void DeferInterruptions();
void ThrowIfInterrupted();

}  // namespace varibatch::cli
