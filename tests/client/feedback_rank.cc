// One rank of a run with feedback, which begins again from a checkpoint every so many steps.

#include <cmath>
#include <iostream>

#include "varibatch/feedback_stream.h"

int main(int argc, char** argv) {
  if (argc < 7 || argc > 10) {
    std::cerr << "usage: feedback-rank SERVER DATASET JOB RANK WORLD_SIZE CHECKPOINT_EVERY [START "
                 "[gradients|focus|neighbors [STEPS]]]\n";
    return 2;
  }
  const varibatch::client::Client client({.server = argv[1]});
  varibatch::v1::StreamBatchesRequest request;
  request.set_dataset(argv[2]);
  request.mutable_spec()->set_batch_size(50);
  request.set_count(argc > 9 ? std::stoi(argv[9]) : 35);
  if (argc > 7) request.set_start_step(std::stoi(argv[7]));
  const std::string_view way = argc > 8 ? argv[8] : "";
  if (way == "focus") request.mutable_spec()->mutable_herded_epochs()->set_focus(true);
  if (way == "neighbors") request.mutable_spec()->mutable_neighbors()->set_group_size(5);
  request.set_rank(std::stoi(argv[4]));
  request.set_world_size(std::stoi(argv[5]));
  while (request.count() > 0) {
    varibatch::client::FeedbackStream stream(client, request, argv[3]);
    for (int left = std::stoi(argv[6]); left > 0; --left) {
      const varibatch::v1::Batch* batch = stream.Next();
      if (batch == nullptr) break;
      std::vector<float> signals;
      for (const int64_t row : batch->indices()) {
        std::cout << row << ' ';
        signals.insert(signals.end(), {std::sin(static_cast<float>(row + batch->step())), 1});
      }
      std::cout << '\n';
      stream.Report(signals);
    }
    request = stream.Checkpoint();
  }
}
