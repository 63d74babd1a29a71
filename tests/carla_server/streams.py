"""Steps the world and sends each tick to its subscribers, with the script's faults."""

import asyncio
import contextlib
import os
import signal
import struct
from collections import Counter, defaultdict, deque

from tests.carla_server import wire

_SUBSCRIBE_S = 5.0
_HISTORY_TICKS = 3000


class Streams:
    def __init__(self, world):
        self.world, self.port, self.calls = world, 0, Counter()
        self.called = asyncio.Event()
        self.history = deque(maxlen=_HISTORY_TICKS)
        """Frame, time, and the id, pose and box of every actor."""
        self._subscribers, self._expected = defaultdict(list), Counter()
        self._arrival, self._late, self._episode = asyncio.Event(), defaultdict(list), world.episode

    def expect(self, stream):
        self._expected[stream] += 1

    async def subscribe(self, reader, writer):
        with contextlib.suppress(ConnectionError, asyncio.IncompleteReadError):
            (stream,) = struct.unpack("<I", await reader.readexactly(4))
            self._subscribers[stream].append(writer)
            self._expected -= Counter([stream])
            self._arrival.set()
            try:
                await reader.read()
            finally:
                self._subscribers[stream].remove(writer)
        writer.close()

    async def free_run(self):
        while True:
            await asyncio.sleep(1 / self.world.script.free_run_hz)
            if not self.world.settings[0]:
                await self.step()

    async def step(self):
        await self._await_subscribers()
        world, script = self.world, self.world.script
        if world.tick + 1 == script.dies_at:
            os._exit(1)
        if world.tick + 1 == script.hangs_at:
            signal.pause()
        step_s = world.step()
        actors = [(one.id, world.pose_of(one), one.box) for one in world.actors.values()]
        self.history.append((world.frame, world.time_s, actors))
        if world.tick not in script.silent_ticks:
            self._send(wire.STATE_STREAM, wire.world_state(world, step_s, self._episode != world.episode))
            self._episode = world.episode
        if not world.settings[1] and world.tick not in script.images.dropped:
            due = self._late[world.tick + script.images.delays.get(world.tick, 0)]
            for one in world.actors.values():
                if one.type_id == "sensor.camera.rgb" and self._subscribers[wire.sensor_stream(one.id)]:
                    due.append((wire.sensor_stream(one.id), wire.image(world, one)))
        for stream, message in self._late.pop(world.tick, ()):
            self._send(stream, message)

    async def _await_subscribers(self):
        """The client returns from `get_world` and `listen` before its socket has connected."""
        with contextlib.suppress(TimeoutError):
            while self._expected:
                self._arrival.clear()
                await asyncio.wait_for(self._arrival.wait(), _SUBSCRIBE_S)
        self._expected.clear()

    def _send(self, stream, message):
        for writer in self._subscribers[stream]:
            if not writer.is_closing():
                writer.write(message)
