"""A server as it was released: a loopback proxy that hides whatever a server has learnt since."""

from concurrent.futures import ThreadPoolExecutor

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, unknown_fields

import varibatch
from tests.support.protocol import connect


def _unknown_part(message):
    """What a server says of the first field or enum value that the message's type lacks."""
    for field in unknown_fields.UnknownFieldSet(message):
        return (
            f"{message.DESCRIPTOR.name} has field number {field.field_number}, which this server "
            "does not know; leave that option out, or upgrade the server"
        )
    for field, value in message.ListFields():
        for each in value if field.is_repeated else [value]:
            if field.enum_type and each not in field.enum_type.values_by_number:
                return (
                    f"{field.name} is {each}, which this server does not know; "
                    "use a named value, or upgrade the server"
                )
            if hasattr(each, "ListFields") and (part := _unknown_part(each)):
                return part
    return None


class ReleasedServer(grpc.GenericRpcHandler):
    """Stands before `server`, and knows only the protocol in the file `image`.

    It refuses other request fields and RPCs, and drops other response fields and the `varibatch-`
    entries of request metadata. `requests` holds the messages that it let through.
    """

    def __init__(self, server, image):
        self.requests = []
        self._pool = descriptor_pool.DescriptorPool()
        for file in descriptor_pb2.FileDescriptorSet.FromString(image.read_bytes()).file:
            self._pool.Add(file)
        self._channel = connect(server)
        self._proxy = grpc.server(ThreadPoolExecutor(32), [self])
        self.address = f"127.0.0.1:{self._proxy.add_insecure_port('127.0.0.1:0')}"
        self._proxy.start()

    def client(self, **options):
        return varibatch.Client(self.address, **options)

    def service(self, call):
        try:
            method = self._pool.FindMethodByName(call.method[1:].replace("/", "."))
        except KeyError:
            return None  # gRPC answers UNIMPLEMENTED.
        # On the wire, a single message is a stream of one.
        return grpc.stream_stream_rpc_method_handler(
            lambda requests, context: self._forward(call.method, requests, context, method),
            message_factory.GetMessageClass(method.input_type).FromString,
        )

    def _forward(self, path, requests, context, method):
        # Read to the end first, so that no part of a refused upload reaches the server.
        messages = list(requests)
        for part in filter(None, map(_unknown_part, messages)):
            context.set_trailing_metadata([("varibatch-reason", "INVALID_REQUEST")])
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, part)
        self.requests += messages
        hidden = ("varibatch-", "user-agent")
        metadata = [
            item for item in context.invocation_metadata() if not item.key.startswith(hidden)
        ]
        parse = message_factory.GetMessageClass(method.output_type).FromString
        serialized = (message.SerializeToString() for message in messages)
        call = self._channel.stream_stream(path, None, parse)(serialized, metadata=metadata)
        if not context.add_callback(call.cancel):
            call.cancel()
        try:
            for response in call:
                response.DiscardUnknownFields()
                yield response.SerializeToString()
        except grpc.RpcError:
            context.set_trailing_metadata(call.trailing_metadata() or ())
            context.abort(call.code(), call.details())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._proxy.stop(None).wait()
        self._channel.close()
