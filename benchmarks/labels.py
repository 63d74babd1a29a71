"""Times the 2D labels in steady town traffic, for a short drive and one ten times as long.

python -m benchmarks.labels MAP.xodr [MAP.xodr ...]
"""

import argparse
import time
from pathlib import Path

from benchmarks.town_traffic import town_traffic
from bridge.labels import camera_labels
from bridge.projection.projector import DEFAULT_SIZE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", nargs="+", type=Path)
    for file in parser.parse_args().maps:
        camera_labels(town_traffic(file, 0, "nuscenes", 0.1), DEFAULT_SIZE)
        for seconds in (4, 40):
            scene, start = town_traffic(file, 0, "nuscenes", seconds), time.process_time()
            rows = camera_labels(scene, DEFAULT_SIZE).num_rows
            spent_ms = 1000 * (time.process_time() - start) / scene.frames
            print(f"{file.stem}, {scene.frames} frames of {rows / scene.frames:.0f} rows: {spent_ms:.1f} ms a frame")


if __name__ == "__main__":
    main()
