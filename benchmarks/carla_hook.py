"""Measures the CARLA hook through the real client, against the test server.

    python benchmarks/carla_hook.py [cost] [follow] [memory] [--ticks N]

Costs are CPU time of this process, so other work on the machine does not count. Run it from a checkout, on Linux.
"""

import argparse
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import carla

import bridge

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.carla_server import Actor, Scenery, Script, Server

ACTORS, LIGHTS, PARKED = 200, 36, 50


def town(step_s: float) -> Script:
    """Every actor moves and turns about all three axes."""
    kinds = ({"base_type": "car", "role_name": "autopilot" if i else "hero"} for i in range(ACTORS))
    actors = [
        Actor(i, "vehicle.tesla.model3", (8 * i, 0, 0, 2, i, 3), (0.01, 0, 0, 0.01, 5, 0.01), attributes)
        for i, attributes in enumerate(kinds, 1)
    ]
    actors += [Actor(1000 + i, "traffic.traffic_light", light_states=(0, 1, 2)) for i in range(LIGHTS)]
    parked = [Scenery(i, 14, ((6 * i, 8, 0.8), (2.3, 1, 0.8), (0, 0, 0))) for i in range(PARKED)]
    return Script(actors, parked, step_s=step_s, lifetime_s=7200)


def connected(port: int) -> carla.Client:
    client = carla.Client("127.0.0.1", port)
    client.set_timeout(30)
    return client


def cpu_ms(step, ticks: int = 400, rounds: int = 5) -> float:
    """The median over rounds of the process's CPU time for one step, all threads included."""
    means = []
    for _ in range(rounds):
        start = time.process_time()
        for _ in range(ticks):
            step()
        means.append((time.process_time() - start) / ticks * 1000)
    return statistics.median(means)


def cost(_: int) -> None:
    with Server(town(0.05)) as server, tempfile.TemporaryDirectory() as folder:
        client = connected(server.port)
        world = client.get_world()
        bare = cpu_ms(world.tick)
        print(f"{ACTORS} actors, {LIGHTS} lights, {PARKED} parked; CPU time per tick; tick() alone takes {bare:.2f} ms")
        for label, out in (("hook", None), ("hook, storing 10 frames a second", Path(folder))):
            with bridge.attach(client, out) as hook:
                total = cpu_ms(lambda: hook.read(world.tick()))
            print(f"  {label}: {total - bare:.2f} ms more")


def _tick_steadily(port: int, ticks: int, hz: float) -> None:
    world, start = connected(port).get_world(), time.monotonic()
    for number in range(ticks):
        time.sleep(max(0.0, start + number / hz - time.monotonic()))
        world.tick()


def follow(_: int, ticks: int = 3000) -> None:
    with Server(town(0.01)) as server, bridge.attach(connected(server.port), timeout=30) as hook:
        ticker = multiprocessing.get_context("spawn").Process(target=_tick_steadily, args=(server.port, ticks, 100))
        ticker.start()
        frames, start = [hook.read().source_frame], time.monotonic()
        while frames[-1] < frames[0] + ticks - 1:
            frames.append(hook.read().source_frame)
        rate = (ticks - 1) / (time.monotonic() - start)
        ticker.join()
    print(f"another process ticked {ticks} times at {rate:.1f} Hz; missed: {ticks - len(set(frames))}")


def resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def memory(ticks: int) -> None:
    with Server(town(0.01)) as server, tempfile.TemporaryDirectory() as folder:
        client = connected(server.port)
        world = client.get_world()
        with bridge.attach(client, folder) as hook:
            for number in range(1, ticks + 1):
                hook.read(world.tick())
                if number % (ticks // 5) == 0 or number == ticks // 100:
                    print(f"resident after {number} ticks, storing: {resident_mib():.1f} MiB", flush=True)
            start = time.process_time()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        size = sum(file.stat().st_size for file in Path(folder).rglob("*")) / 2**20
        print(f"finishing: {time.process_time() - start:.1f} s of CPU, peak {peak:.0f} MiB, {size:.0f} MiB on disk")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cost, follow, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--ticks", type=int, default=100_000, help="for memory")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.ticks)
