"""Accuracy and speed of the OpenDRIVE reader and the OpenSCENARIO player on the shared samples.

python -m benchmarks.sources [SAMPLES] [--refusals]
"""

import argparse
import os
import statistics
import time
from collections import Counter
from pathlib import Path

from bridge.sources.opendrive import read_road_network, vector_map
from bridge.sources.openscenario import Player
from generator.errors import InputError
from tests.bridge.sources.references import map_error_m, rows, trajectory_miss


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


def scenarios(folder: Path, list_refusals: bool) -> None:
    counts: Counter[tuple[str, str]] = Counter()
    speeds = {}
    for row in rows(folder / "index.csv"):
        name = Path(row["expected"]).stem
        try:
            miss = trajectory_miss(Player(folder / row["scenario"]), folder / row["expected"], bool(row["stop_time"]))
        except InputError as error:
            counts[row["suite"], "refused"] += 1
            if list_refusals:
                print(f"refused {name}: line {error.place}: {error.cause}")
            continue
        start = time.process_time()
        player = Player(folder / row["scenario"])
        player.play_to(float(row["duration"]))
        speeds[row["suite"], name] = player.time_s / (time.process_time() - start)
        matches = miss.matches(float(row["step_sensitivity"]))
        counts[row["suite"], "match" if matches else "off"] += 1
        if not matches or row["suite"] == "alks" or miss.height_m > 0.2 or miss.radians > 0.2:
            print(
                f"{'match' if matches else 'OFF'} {name}: {miss.metres:.2f} m (sensitivity {row['step_sensitivity']}), "
                f"height {miss.height_m:.2f} m, {miss.radians:.2f} rad, end {miss.end_s:.2f} s",
                "" if miss.same_entities else "other entities",
                miss.first,
            )
    for (suite, result), count in sorted(counts.items()):
        print(suite, result, count)
    slowest = min(speed for (suite, _), speed in speeds.items() if suite == "alks")
    print(f"times real time with loading: median {statistics.median(speeds.values()):.0f}, slowest ALKS {slowest:.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", nargs="?", type=Path, default=os.environ.get("SIMREAL_SAMPLES", "../shared"))
    parser.add_argument("--refusals", action="store_true", help="list why each scenario is refused")
    arguments = parser.parse_args()
    maps(arguments.samples / "data/opendrive")
    scenarios(arguments.samples / "data/openscenario", arguments.refusals)
