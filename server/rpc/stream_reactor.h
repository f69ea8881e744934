#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/server_callback.h>

#include "server/access/credentials.h"
#include "server/engine.h"

namespace varibatch::server {

// Serves one StreamBatches call. Its messages are raw bytes, so that the sampling threads can
// serialise them in parallel and gRPC sends them without a copy. The reactor deletes itself.
grpc::ServerBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer>* NewStreamReactor(
    grpc::CallbackServerContext& context, Engine& engine, const CredentialFiles& credentials);

}  // namespace varibatch::server
