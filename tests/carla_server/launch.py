"""Starts the server in a process of its own, since some client calls hold the interpreter's lock while they wait."""

import pickle
import socket
import subprocess
import sys
from pathlib import Path

import msgpack


class Server:
    """A context manager. The server listens on a free port of 127.0.0.1."""

    def __init__(self, script):
        command, root = [sys.executable, "-m", "tests.carla_server"], Path(__file__).parents[2]
        self.process = subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        with self.process.stdin, self.process.stdout:
            pickle.dump(script, self.process.stdin)
            self.process.stdin.flush()
            self.port = int(self.process.stdout.readline())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def call(self, method, *arguments):
        """Makes one call as another client would."""
        with socket.create_connection(("127.0.0.1", self.port), timeout=30) as connection:
            connection.sendall(msgpack.packb([0, 1, method, [[False], *arguments]]))
            unpacker = msgpack.Unpacker(connection.makefile("rb", buffering=0))
            succeeded, *value = next(unpacker)[3][0]
        if value and not succeeded:
            raise RuntimeError(value[0][0])
        return value[0] if value else None

    def advance(self, ticks):
        return self.call("test_advance", ticks)

    def state(self):
        """`frame`, `town`, `settings`, `weather`, `actors` (ids), `frozen` (the lights) and `calls` (counts)."""
        return self.call("test_state")

    def history(self):
        """For each recent frame: its time, and the world pose and box of each actor by id."""
        return {
            frame: (time_s, {one: (pose, box) for one, pose, box in actors})
            for frame, time_s, actors in self.call("test_history")
        }
