version: v2
modules:
  - path: proto
lint:
  use: [STANDARD, COMMENT_RPC, COMMENT_MESSAGE, COMMENT_SERVICE, COMMENT_ENUM]
  # gRPC fixes the names of its health protocol.
  ignore: [proto/grpc]
breaking:
  # A field may go if its number and its name are reserved.
  use: [WIRE_JSON]
