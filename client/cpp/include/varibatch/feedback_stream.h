#pragma once

#include <future>
#include <optional>
#include <span>
#include <string>

#include "varibatch/client.h"

namespace varibatch::client {

// Batches that follow what the model said in the round before. After training on a batch, give
// Report each row's signal: for herded_epochs the gradient of its loss at the model's outputs, and
// for neighbors its embedding. Where the plan seals a round, the ranks wait for each other, and
// from that round's end they all use the same new snapshot of those signals. Snapshots live on one
// server, so only the client's first replica is used.
class FeedbackStream {
 public:
  // All ranks give the same `job`. A new run needs a new name, and a resumed run its old one.
  FeedbackStream(const Client& client, v1::StreamBatchesRequest request, std::string job,
                 ProgressCallback on_progress = {});

  // As BatchStream::Next. It also throws for a report that the server refused.
  const v1::Batch* Next();
  // The signals of the batch that Next returned last, row after row. They are sent in the
  // background.
  void Report(std::span<const float> signals);

  // Waits until the server has every report, and returns the request that resumes the run exactly.
  v1::StreamBatchesRequest Checkpoint();

  // Of the round in hand.
  const v1::Plan& plan() const { return plan_; }

 private:
  void OpenRound();
  void SendReports();
  void AwaitReports();
  void FollowRounds();
  void Seal();

  Client client_;
  // Always asks for exactly the batches that have not been returned.
  v1::StreamBatchesRequest request_;
  ProgressCallback on_progress_;
  // The round of the batches, and the one that takes the reports, which may be the next.
  int64_t streamed_round_ = 0;
  v1::FeedbackRound round_;
  v1::Plan plan_;
  std::optional<BatchStream> stream_;
  const v1::Batch* batch_ = nullptr;
  v1::ReportSignalsRequest unsent_;
  // Each is a number of rows that the server has taken in this round.
  std::future<int64_t> sending_;
  int64_t accepted_rows_ = 0;
  std::future<void> preparing_;
};

}  // namespace varibatch::client
