// The RPCs of Service that concern signals.
#include "server/rpc/service.h"
#include "server/rpc/translate.h"

namespace varibatch::server {
namespace {

constexpr double kDefaultSealSeconds = 60;

Round FindRound(const v1::FeedbackRound& round, Call& call, const Registry& registry) {
  return {registry.Find(call.About(round.dataset())), round.job(), round.epoch(),
          round.base_signals()};
}

}  // namespace

grpc::Status Service::UploadSignals(grpc::ServerContext* context,
                                    grpc::ServerReader<v1::UploadSignalsRequest>* reader,
                                    v1::UploadSignalsResponse* response) {
  return Handle("UploadSignals", *context, Role::kTrainer, [&](Call& call) {
    const CallGate::Ticket ticket = engine_.gate().Enter(CallKind::kWrite);
    v1::UploadSignalsRequest request;
    if (!reader->Read(&request) || !request.has_header()) {
      Fail(Reason::kInvalidRequest, "an upload must begin with a header");
    }
    RefuseUnknownFields(request);
    const auto dataset = engine_.registry().Find(call.About(request.header().dataset()));
    SignalsUpload upload(dataset->rows(), request.header().rows(),
                         FromProto(request.header().columns(), request.header().kind()));
    while (reader->Read(&request)) {
      RefuseUnknownFields(request);
      if (request.has_header()) Fail(Reason::kInvalidRequest, "an upload must have one header");
      upload.Add(request.values());
    }
    call.ThrowIfCancelled();
    const std::shared_ptr<const Signals> signals = std::move(upload).Finish();
    engine_.snapshots().Put(*dataset, *signals);
    response->set_signals(signals->id);
  });
}

grpc::Status Service::ReportSignals(grpc::ServerContext* context,
                                    const v1::ReportSignalsRequest* request,
                                    v1::ReportSignalsResponse* response) {
  return Handle("ReportSignals", *context, Role::kTrainer, [&](Call& call) {
    RefuseUnknownFields(*request);
    call.LogOnlyFailure();
    const Round round = FindRound(request->round(), call, engine_.registry());
    Report report =
        Report::From(round.dataset->rows(), FromProto(request->columns(), request->kind()),
                     request->rows(), request->steps(), ToFloats("values", request->values()));
    const bool taken = engine_.feedback().Add(round, std::move(report));
    response->set_already_sealed(!taken);
    response->set_accepted_rows(taken ? request->rows_size() : 0);
  });
}

grpc::Status Service::SealSignals(grpc::ServerContext* context,
                                  const v1::SealSignalsRequest* request,
                                  v1::SealSignalsResponse* response) {
  return Handle("SealSignals", *context, Role::kTrainer, [&](Call& call) {
    RefuseUnknownFields(*request);
    const CallGate::Ticket ticket = engine_.gate().Enter(CallKind::kRead);
    const Computation computation = call.NewComputation();
    const Seal seal = engine_.feedback().AwaitSeal(
        FindRound(request->round(), call, engine_.registry()),
        {request->rank(), request->has_world_size() ? request->world_size() : 1},
        request->accepted_rows(),
        request->has_timeout_seconds() ? request->timeout_seconds() : kDefaultSealSeconds,
        [&computation] { computation.ThrowIfCancelled(); });
    response->set_signals(seal.signals);
    response->set_reported_rows(seal.reported_rows);
    response->set_timed_out(seal.timed_out);
    response->set_lost_rows(seal.lost_rows);
  });
}

}  // namespace varibatch::server
