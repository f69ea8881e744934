// The C++ side of stream_bench.py.
//   relay ADDRESS DATASET K   serves one prebuilt copy of a typical message of that server's
//   bare ADDRESS DATASET K COUNT     reads batches with the generated stub alone
//   client ADDRESS DATASET K COUNT   reads them with the client library
#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <string>
#include <vector>

#include "varibatch/client.h"
#include "varibatch/v1/service.grpc.pb.h"

namespace {

namespace v1 = varibatch::v1;

// Calls `receive` on each message of a stream.
template <typename Receive>
void ReadBare(const std::string& address, const v1::StreamBatchesRequest& request,
              Receive receive) {
  const auto stub = v1::VaribatchService::NewStub(
      grpc::CreateChannel(address, grpc::InsecureChannelCredentials()));
  grpc::ClientContext context;
  const auto reader = stub->StreamBatches(&context, request);
  for (v1::StreamBatchesResponse response; reader->Read(&response);) receive(response);
  if (const grpc::Status status = reader->Finish(); !status.ok()) {
    throw std::runtime_error(status.error_message());
  }
}

class Prebuilt final : public v1::VaribatchService::Service {
 public:
  explicit Prebuilt(v1::StreamBatchesResponse message) : message_(std::move(message)) {}

  grpc::Status StreamBatches(grpc::ServerContext* /*context*/,
                             const v1::StreamBatchesRequest* request,
                             grpc::ServerWriter<v1::StreamBatchesResponse>* writer) override {
    for (int64_t sent = 0; sent < request->count() && writer->Write(message_);) {
      sent += message_.batches_size();
    }
    return grpc::Status::OK;
  }

 private:
  v1::StreamBatchesResponse message_;
};

void Relay(const std::string& address, v1::StreamBatchesRequest request) {
  request.set_count(20'000);
  std::vector<v1::StreamBatchesResponse> messages;
  ReadBare(address, request, [&](const auto& response) { messages.push_back(response); });
  std::ranges::sort(messages, {}, &v1::StreamBatchesResponse::batches_size);
  const v1::StreamBatchesResponse& median = messages[messages.size() / 2];
  Prebuilt service(median);
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&service)
                          .BuildAndStart();
  std::cout << "127.0.0.1:" << port << ' ' << median.batches_size() << '\n' << std::flush;
  // Until the caller closes our input.
  std::cin.get();
  server->Shutdown();
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const std::string& address = arguments.at(1);
  v1::StreamBatchesRequest request;
  request.set_dataset(arguments.at(2));
  request.mutable_spec()->set_batch_size(std::stoll(arguments.at(3)));
  request.mutable_spec()->mutable_uniform();
  if (arguments[0] == "relay") {
    Relay(address, request);
    return 0;
  }
  request.set_count(std::stoll(arguments.at(4)));
  int64_t batches = 0;
  const auto began = std::chrono::steady_clock::now();
  if (arguments[0] == "bare") {
    ReadBare(address, request, [&](const auto& response) { batches += response.batches_size(); });
  } else {
    auto stream = varibatch::client::Client({.server = address}).Batches(request);
    while (stream.Next() != nullptr) ++batches;
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began;
  std::cout << static_cast<double>(batches) / taken.count() << '\n';
}
