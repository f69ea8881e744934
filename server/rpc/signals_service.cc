// The RPCs of Service that concern signals.
#include "server/rpc/service.h"
#include "server/rpc/translate.h"

namespace varibatch::server {
namespace {

constexpr double kDefaultSealSeconds = 60;
constexpr Index kSignalBytesInMessage = Index{1} << 20;

Round FindRound(const v1::FeedbackRound& round, Call& call, const Registry& registry) {
  return {registry.Find(call.About(round.dataset())), round.job(), round.epoch(),
          round.base_signals()};
}

Report ReportOf(const v1::ReportSignalsRequest& request, Index dataset_rows) {
  const SignalForm form = FromProto(request.columns(), request.kind());
  if (request.kept().empty()) {
    return Report::From(dataset_rows, form, request.rows(), request.steps(),
                        ToFloats("values", request.values()));
  }
  if (!request.values().empty()) {
    Fail(Reason::kInvalidRequest, "the report has both values and kept; give one of them");
  }
  return Report::FromKept(dataset_rows, form, request.rows(), request.steps(),
                          std::as_bytes(std::span(request.kept())));
}

void WriteReport(const Report& report, Writer<v1::ReadSignalsResponse>& writer) {
  const Index width = report.form.RowBytes();
  const Index at_once = kSignalBytesInMessage / (width + 2 * Index{sizeof(Index)});
  v1::ReadSignalsResponse response;
  v1::ReportSignalsRequest& part = *response.mutable_report();
  part.set_columns(report.form.columns);
  part.set_kind(report.form.kind == SignalKind::kEmbedding ? v1::SIGNAL_KIND_EMBEDDING
                                                           : v1::SIGNAL_KIND_GRADIENT);
  for (Index first = 0; first < report.rows.size(); first += at_once) {
    const Index count = std::min(at_once, report.rows.size() - first);
    part.mutable_rows()->Assign(&report.rows[first], &report.rows[first] + count);
    part.mutable_steps()->Assign(&report.steps[first], &report.steps[first] + count);
    part.set_kept(reinterpret_cast<const char*>(&report.kept[first * width]), count * width);
    if (!writer.Write(response)) throw Cancelled();
  }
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
    call.Confirm();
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
    const bool taken = engine_.feedback().Add(round, ReportOf(*request, round.dataset->rows()));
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

grpc::Status Service::WriteSignals(grpc::ServerContext* context,
                                   const v1::ReadSignalsRequest* request,
                                   Writer<v1::ReadSignalsResponse>* writer) {
  return Handle("ReadSignals", *context, Role::kTrainer, [&](Call& call) {
    RefuseUnknownFields(*request);
    const CallGate::Ticket ticket = engine_.gate().Enter(CallKind::kRead);
    const Round round = FindRound(request->round(), call, engine_.registry());
    Feedback& feedback = engine_.feedback();
    const Feedback::Added added = request->base() ? feedback.ReadBase(round) : feedback.Read(round);
    if (added.report) WriteReport(*added.report, *writer);
    v1::ReadSignalsResponse last;
    last.set_sealed(added.sealed);
    writer->Write(last);
  });
}

}  // namespace varibatch::server
