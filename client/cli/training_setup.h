#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "client/cli/flags.h"

// Checks the flags that `train` and `compare` share, and fills in their defaults.
namespace varibatch::cli {

// Holds out `usual_holdout` unless the flags name test rows, a share, or the server's dataset.
train::Task ReadTask(const TrainingFlags& flags, double usual_holdout);

Index DefaultBatchSize(const train::Task& task);

void CheckModel(const train::ModelOptions& model);
// Neighbours follow an embedding model unasked. Refuses feedback that the method or the model
// cannot give.
bool NeedsFeedback(const SamplerFlags& sampler, const train::ModelOptions& model);

train::OptimizerOptions ToOptimizer(const TrainingFlags& flags, Index rows, Index batch_size);

// A word for each column: its number if no file is named. Empty for a model without topics.
std::vector<std::string> ReadVocabulary(const TrainingFlags& flags, Index columns);

// Fails now, rather than after the training, if the file could not be written. Changes nothing.
void CheckWritable(const std::filesystem::path& path);
void WriteText(const std::filesystem::path& path, std::string_view text);

}  // namespace varibatch::cli
