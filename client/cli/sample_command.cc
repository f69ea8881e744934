#include "client/cli/commands.h"
#include "client/cli/messages.h"
#include "client/cli/terminal.h"

namespace varibatch::cli {

void Sample(const client::Options& options, const SampleFlags& flags) {
  v1::StreamBatchesRequest request;
  request.set_dataset(flags.dataset);
  *request.mutable_spec() = ToSpec(flags.sampler);
  request.set_start_step(flags.start);
  if (!flags.forever) request.set_count(flags.count);
  request.set_rank(flags.rank);
  request.set_world_size(flags.world_size);
  request.set_plan_id(flags.plan_id);
  request.set_allow_plan_change(flags.allow_plan_change);
  request.set_report_mmd(flags.mmd);
  const client::Client client(options);
  HoldLargeTarget(client, flags.dataset, *request.mutable_spec()->mutable_target());
  client::BatchStream stream = client.Batches(request, ShowPreparation);
  NotePlan(stream.plan());
  std::string plan_id = stream.plan().plan_id();
  while (const v1::Batch* batch = stream.Next()) {
    if (stream.plan().plan_id() != plan_id) {
      plan_id = stream.plan().plan_id();
      NotePlan(stream.plan());
    }
    Print(ToJson(*batch));
  }
}

}  // namespace varibatch::cli
