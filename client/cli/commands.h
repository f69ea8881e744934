#pragma once

#include <optional>

#include "client/cli/flags.h"
#include "varibatch/options.h"

// One function for each command. They throw on failure.
namespace varibatch::cli {

void Sample(const client::Options& options, const SampleFlags& flags);
void Select(const client::Options& options, const SelectFlags& flags);
void CheckHealth(const client::Options& options);

void ListDatasets(const client::Options& options, const DatasetFlags& flags);
void DescribeDataset(const client::Options& options, const DatasetFlags& flags);
void DeleteDataset(const client::Options& options, const DatasetFlags& flags);
void UploadDataset(const client::Options& options, const DatasetFlags& flags);
void LoadDataset(const client::Options& options, const DatasetFlags& flags);
void UploadSignals(const client::Options& options, const DatasetFlags& flags);

void Inspect(const client::Options& options, const InspectFlags& flags);
void EvaluateEmbedding(const client::Options& options, const EmbeddingFlags& flags);
void TestMmd(const client::Options& options, const TestFlags& flags);
void TestHsic(const client::Options& options, const TestFlags& flags);

void Train(const client::Options& options, const TrainFlags& flags);
// Without options, it starts a server of its own.
void Compare(std::optional<client::Options> options, CompareFlags flags);
// Always with a server of its own.
void Demo(const DemoFlags& flags);

}  // namespace varibatch::cli
