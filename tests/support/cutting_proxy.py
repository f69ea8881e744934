"""A loopback proxy that breaks streams off."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import grpc

from tests.support.protocol import connect


class CuttingProxy(grpc.GenericRpcHandler):
    """Ends each of the first three calls that it forwards with `code`, after so many messages."""

    def __init__(self, server, code, messages):
        self._code, self._messages, self.calls = code, messages, 0
        self._channel = connect(server)
        self._proxy = grpc.server(ThreadPoolExecutor(4), [self])
        self.address = f"127.0.0.1:{self._proxy.add_insecure_port('127.0.0.1:0')}"
        self._proxy.start()

    def service(self, call):
        def forward(request, context):
            self.calls += 1
            metadata = [item for item in call.invocation_metadata if item.key != "user-agent"]
            replies = self._channel.unary_stream(call.method)(request, metadata=metadata)
            yield from itertools.islice(replies, self._messages if self.calls <= 3 else None)
            replies.cancel()
            if self.calls <= 3:
                context.set_code(self._code)

        return grpc.unary_stream_rpc_method_handler(forward)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._proxy.stop(None).wait()
        self._channel.close()
