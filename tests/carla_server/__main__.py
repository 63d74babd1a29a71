"""Reads a pickled `Script` from standard input, prints its port, and serves until its lifetime is over."""

import asyncio
import contextlib
import inspect
import pickle
import signal
import sys
from functools import partial

import msgpack

from tests.carla_server.calls import Calls
from tests.carla_server.streams import Streams
from tests.carla_server.world import RefusalError, World


async def answer(streams, method, arguments):
    streams.calls[method] += 1
    streams.called.set()
    handler = getattr(Calls(streams), method, None)
    try:
        if handler is None or streams.calls[method] > streams.world.script.refused.get(method, float("inf")):
            raise RefusalError(f"the test server refuses {method}")
        value = handler(*arguments)
        value = await value if inspect.isawaitable(value) else value
    except RefusalError as refusal:
        return [[0, [str(refusal)]]]
    if method == "apply_batch":
        return value
    return [[False]] if value is None else [[1, value]]


async def serve_calls(streams, reader, writer):
    unpacker = msgpack.Unpacker(max_buffer_size=1 << 28)
    with contextlib.suppress(ConnectionError):
        while chunk := await reader.read(1 << 20):
            unpacker.feed(chunk)
            for _, number, method, ((unawaited,), *arguments) in unpacker:
                result = await answer(streams, method, arguments)
                if not unawaited:
                    writer.write(msgpack.packb([1, number, None, result]))
    writer.close()


async def main():
    script = pickle.load(sys.stdin.buffer)
    # The alarm's default action ends even a server that is hanging on purpose.
    signal.alarm(int(script.lifetime_s))
    streams = Streams(World(script))
    feeds = await asyncio.start_server(streams.subscribe, "127.0.0.1", 0)
    streams.port = feeds.sockets[0].getsockname()[1]
    calls = await asyncio.start_server(partial(serve_calls, streams), "127.0.0.1", 0)
    print(calls.sockets[0].getsockname()[1], flush=True)
    await streams.free_run()


asyncio.run(main())
