"""Accuracy and speed of the OpenDRIVE reader and the OpenSCENARIO player on the shared samples.

python -m benchmarks.sources [SAMPLES]
"""

import argparse
import os
import resource
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from bridge.scene import load_rig
from bridge.sources.opendrive import read_road_network, vector_map
from bridge.sources.openscenario import read_scenario
from tests.bridge.sources import builders as b
from tests.bridge.sources.references import MOST_SENSITIVITY_M, map_error_m, rows, sample_player, trajectory_miss


def maps(folder: Path) -> None:
    errors = {}
    for row in rows(folder / "index.csv"):
        start = time.process_time()
        network = read_road_network(folder / row["map"])
        read = time.process_time()
        points = sum(len(element.points) for element in vector_map(network))
        if row["source"] == "carla":
            print(f"{row['map']}: read {read - start:.2f} s, map {time.process_time() - read:.2f} s, {points} points")
        errors[row["map"]] = map_error_m(network, folder / row["expected"])
    worst = max(errors, key=errors.__getitem__)
    print(f"{len(errors)} maps; the worst point is {errors[worst] * 1000:.1f} mm off, in {worst}\n")


def scenarios(folder: Path) -> None:
    counts: Counter[tuple[str, str]] = Counter()
    speeds = {}
    for row in rows(folder / "index.csv"):
        name, slack_m = Path(row["expected"]).stem, float(row["step_sensitivity"])
        start = time.process_time()
        player = sample_player(folder / row["scenario"])
        player.play_to(float(row["duration"]))
        speeds[name] = player.time_s / (time.process_time() - start)
        miss = trajectory_miss(
            sample_player(folder / row["scenario"]), folder / row["expected"], bool(row["stop_time"])
        )
        result = "not judged" if slack_m > MOST_SENSITIVITY_M else "match" if miss.matches(slack_m) else "differ"
        counts[row["suite"], result] += 1
        if result == "differ" or (result == "match" and (miss.height_m > 0.2 or miss.radians > 0.2)):
            print(
                f"{result} {name}: {miss.metres:.2f} m (sensitivity {slack_m}), "
                f"height {miss.height_m:.2f} m, {miss.radians:.2f} rad, end {miss.end_s:.2f} s",
                "" if miss.same_entities else "other entities",
                miss.first,
            )
    for (suite, result), count in sorted(counts.items()):
        print(suite, result, count)
    slowest = min(speeds, key=speeds.__getitem__)
    median = statistics.median(speeds.values())
    print(f"times real time with loading: median {median:.0f}, slowest {speeds[slowest]:.0f} ({slowest})\n")


def crowd(entities: int, seconds: float) -> None:
    """Cars on a long bend, each of which changes lane and speed."""
    init = {f"Car{index}": b.start(20 * index, 20) for index in range(entities)}
    acts = [
        b.act(
            b.event(b.lane_change(-2), b.at_time(index)),
            b.event(b.speed(25, "linear", "rate", 1), b.at_time(seconds / 2), name="faster"),
            actor=name,
        )
        for index, name in enumerate(init)
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = b.write_scenario(
            Path(folder), *acts, init=init, roads=b.road(length=30_000, shape=b.tag("arc", curvature=1e-4))
        )
        start = time.process_time()
        scene = read_scenario(path, rig=load_rig(), seconds=seconds)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    spent_s = time.process_time() - start
    print(f"{entities} entities for {seconds:g} s: {len(scene.boxes)} boxes, {spent_s:.1f} s, peak {peak_mb:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", nargs="?", type=Path, default=os.environ.get("SIMREAL_SAMPLES", "../shared"))
    parser.add_argument("--only", choices=("maps", "scenarios", "crowd"))
    arguments = parser.parse_args()
    if arguments.only in (None, "maps"):
        maps(arguments.samples / "data/opendrive")
    if arguments.only in (None, "scenarios"):
        scenarios(arguments.samples / "data/openscenario")
    if arguments.only in (None, "crowd"):
        crowd(20, 600)
        crowd(200, 600)
