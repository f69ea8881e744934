#pragma once

#include <google/protobuf/message.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "client/reference/train/optimizer.h"
#include "core/io/read_dataset.h"
#include "varibatch/v1/sampler.pb.h"

// What the command line said. Unset values take the server's or the command's defaults.
namespace varibatch::cli {

struct KernelFlags {
  std::string type;
  std::optional<double> bandwidth;
  bool center = false;
  std::optional<double> label_weight;
};

struct TargetFlags {
  std::string kind;
  std::optional<double> flat_bandwidth;
  std::string weights_file;
  std::string attribute;
};

using FieldSetter =
    std::function<void(google::protobuf::Message&, const google::protobuf::FieldDescriptor&)>;
// By field name: what puts a flag's value into its field.
using OptionFlags = std::map<std::string, FieldSetter>;

inline std::string FlagOf(std::string_view field) {
  return "--" + absl::StrReplaceAll(field, {{"_", "-"}});
}

struct SamplerFlags {
  std::string method = "herded_epochs";
  std::optional<Index> batch_size;
  uint64_t seed = 0;
  KernelFlags kernel;
  TargetFlags target;
  std::string weights;
  OptionFlags options;
  std::vector<v1::MixChange> mix_changes;
  std::string rows;
  std::string rows_mask_file;
  // For the trainers.
  bool feedback = false;
};

struct SampleFlags {
  std::string dataset;
  SamplerFlags sampler;
  Index start = 0;
  Index count = 1;
  bool forever = false;
  int32_t rank = 0;
  int32_t world_size = 1;
  std::string plan_id;
  bool allow_plan_change = false;
  bool mmd = false;
};

struct DataFlags {
  // Its features are a file, or a dataset's name.
  DatasetSource source;
  // One that was given and says how to read a file, if any.
  std::string reading_flag;
  bool names_server = false;
};

struct SelectFlags {
  DataFlags data;
  SamplerFlags sampler;
  std::string given;
  bool counts = false;
  std::string nearest_file;
};

struct DatasetFlags {
  std::string signal_kind = "gradient";
  std::string name;
  DatasetSource source;
  bool append = false;
  bool json = false;
};

struct InspectFlags {
  DataFlags data;
  SamplerFlags sampler;
  std::optional<Index> batches;
  std::string marginals_file;
  bool json = false;
};

struct EmbeddingFlags {
  std::string dataset;
  KernelFlags kernel;
  TargetFlags target;
  std::string rows;
  std::string points_file;
};

struct TestFlags {
  std::string first;
  std::string second;
  std::string first_rows;
  std::string second_rows;
  KernelFlags kernel;
  KernelFlags other_kernel;
  std::optional<Index> permutations;
  uint64_t seed = 0;
  bool json = false;
};

// What `train` and `compare` have in common.
struct TrainingFlags {
  DatasetSource source;
  DatasetSource test_source;
  std::string pairs_file;
  std::string test_pairs_file;
  std::string rows;
  std::optional<double> holdout;
  std::string dataset;
  std::string vocabulary_file;
  train::ModelOptions model;
  std::optional<Index> steps;
  std::optional<double> epochs;
  std::optional<double> learning_rate;
  bool uncentered = false;
  bool adam = false;
  std::optional<double> momentum;
  std::string schedule;
};

struct TrainFlags {
  TrainingFlags training;
  SamplerFlags sampler;
  Index evaluations = 10;
  std::string output_folder;
};

struct CompareFlags {
  TrainingFlags training;
  // Each is a method's name and its flags.
  std::vector<std::string> methods;
  std::optional<Index> batch_size;
  uint64_t seed = 0;
  Index seeds = 5;
  std::string metric;
  std::string report_file = "varibatch-report.html";
  std::string results_file;
  // The column of lengths, and how a step is cut.
  std::string length;
  std::optional<Index> micro_batches;
  int32_t world_size = 1;
};

struct DemoFlags {
  uint64_t seed = 0;
  std::string report_file = "varibatch-demo.html";
  std::string results_file;
};

// Reads a method's name and flags, such as "kdpp --center".
SamplerFlags ParseMethod(const std::string& text);

}  // namespace varibatch::cli
