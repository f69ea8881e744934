// curriculum-rank SERVER DATASET BATCH_SIZE RANK WORLD_SIZE STEPS
// Plays STEPS as that rank, and as many again alone from its checkpoint. It prints each step's
// prompts, and then every row's visits.
#include <iostream>
#include <string>
#include <vector>

#include "varibatch/curriculum.h"

namespace {

using varibatch::client::Curriculum;

void Play(Curriculum& curriculum, int steps) {
  for (int step = 0; step < steps; ++step) {
    const varibatch::client::Prompts prompts = curriculum.Draw();
    std::vector<double> rewards;
    for (const int64_t row : prompts.rows) {
      rewards.insert(rewards.end(), {row % 3 == 0 ? 1.0 : 0.0, row % 3 < 2 ? 1.0 : 0.0});
      std::cout << row << ' ';
    }
    std::cout << '\n';
    curriculum.Report(prompts, rewards);
  }
}

}  // namespace

int main(int count, char** given) try {
  const std::vector<std::string> arguments(given, given + count);
  varibatch::client::Options options;
  options.server = arguments.at(1);
  const varibatch::client::Client client(options);
  varibatch::v1::CurriculumHeader alone;
  alone.set_dataset(arguments.at(2));
  alone.mutable_spec()->set_batch_size(std::stoi(arguments.at(3)));
  varibatch::v1::CurriculumHeader shared = alone;
  shared.set_job("first half");
  shared.set_rank(std::stoi(arguments.at(4)));
  shared.set_world_size(std::stoi(arguments.at(5)));
  Curriculum first(client, shared);
  Play(first, std::stoi(arguments.at(6)));
  Curriculum second(client, alone, first.Checkpoint());
  Play(second, std::stoi(arguments.at(6)));
  const varibatch::v1::EstimatePromptsResponse estimates = second.Estimates();
  for (const int64_t visits : estimates.visits()) std::cout << visits << ' ';
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
