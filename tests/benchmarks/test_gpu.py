import json
import shutil
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "gpu.py"


def test_dry_run_keeps_the_other_parts_when_one_fails(tmp_path):
    (tmp_path / "src" / "dwm").mkdir(parents=True)
    broken_peer = ["--peer", tmp_path, "--peer-python", shutil.which("false")]
    parts = ["unimlvg-opendwm", "unimlvg-exact", "streaming-exact"]
    command = [sys.executable, SCRIPT, "--dry-run", *broken_peer, "-o", tmp_path, "--only", *parts]
    run = subprocess.run(command, capture_output=True, text=True)

    assert run.returncode == 1, run.stderr
    peer, windowed, streamed = json.loads((tmp_path / "results.json").read_text())["parts"].values()
    assert "status 1" in peer["error"]
    assert windowed["steps_timed"] == windowed["steps"] == len(windowed["laps_s"]) - 1
    assert streamed["frames_per_s"] > 0
    assert run.stdout.count("not compared with OpenDWM") == 2
    assert "speed_up" not in windowed
