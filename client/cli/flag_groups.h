#pragma once

#include <CLI/CLI.hpp>

#include "client/cli/flags.h"
#include "varibatch/options.h"

// Flags that several commands take.
namespace varibatch::cli {

void AddConnectionFlags(CLI::App& app, client::Options& options);
void AddSourceFlags(CLI::App& command, DatasetSource& source);
void AddAttributeFlags(CLI::App& command, ReadOptions& options);
// Without --label-weight, which the tests have no use for.
void AddKernelFlags(CLI::App& command, KernelFlags& flags, const std::string& prefix = "--");
void AddLabelWeightFlag(CLI::App& command, KernelFlags& flags);
void AddTargetFlags(CLI::App& command, TargetFlags& flags);
void AddSamplerFlags(CLI::App& command, SamplerFlags& flags);
// The trainers have a --rows of their own, which applies before they hold rows out.
void AddRowsFlags(CLI::App& command, SamplerFlags& flags);
void AddTrainingFlags(CLI::App& command, TrainingFlags& flags);
// After AddTrainingFlags and --model.
void AddPairFlags(CLI::App& command, TrainingFlags& flags);
void AddSgdModelFlags(CLI::App& command, TrainingFlags& flags);
void AddFeedbackFlag(CLI::App& command, SamplerFlags& flags);
void AddTopicFlags(CLI::App& command, TrainingFlags& flags);

}  // namespace varibatch::cli
