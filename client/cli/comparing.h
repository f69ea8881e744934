#pragma once

#include "client/cli/flags.h"
#include "client/cli/interruption.h"
#include "client/cli/terminal.h"
#include "client/reference/compare/comparison.h"
#include "varibatch/client.h"

// The two kinds of `compare`.
namespace varibatch::cli {

// Trains `flags.training.model` from each method's batches.
compare::Comparison CompareTraining(const client::Client& client, const train::Task& task,
                                    const CompareFlags& flags);

// Measures the padding of each method's batches.
compare::Comparison ComparePadding(const client::Client& client, const train::Task& task,
                                   const CompareFlags& flags);

inline void ShowStage(std::string_view stage, double fraction) {
  ThrowIfInterrupted();
  ShowProgress(stage, fraction);
}

}  // namespace varibatch::cli
