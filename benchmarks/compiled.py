"""Whether `accelerate=["compile"]` gives the same video, and whether its cache survives a restart.

python benchmarks/compiled.py [--model draft] [--rig front3] [--seconds 1]

Two fresh processes share one empty cache folder. Each makes the same clip twice with compiled blocks, and once without.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile

import numpy as np

import bridge
import generator


def cpu_seconds() -> float:
    """Of this process and of the compilers that it has run."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def measure(arguments: argparse.Namespace) -> None:
    from torch._dynamo.utils import counters

    plain, compiled = (generator.load(arguments.model, accelerate=chosen) for chosen in ([], ["compile"]))
    conditions = bridge.project(bridge.load("cut_in", rig=arguments.rig, seconds=arguments.seconds), plain.size)
    videos = []
    for name, model in (("compiled, first clip", compiled), ("compiled, second clip", compiled), ("plain", plain)):
        start = cpu_seconds()
        videos.append(model.generate(conditions).astype(int))
        print(f"  {name:24}{cpu_seconds() - start:7.1f} s of CPU")
    hits, misses = (counters["inductor"][f"fxgraph_cache_{kind}"] for kind in ("hit", "miss"))
    print(f"  {misses} graphs compiled, {hits} read from the cache")
    print(f"  largest difference from the plain video: {np.abs(videos[0] - videos[2]).max()} of 255")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="draft")
    parser.add_argument("--rig", default="front3")
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        measure(arguments)
        return
    with tempfile.TemporaryDirectory() as cache:
        environment = {key: value for key, value in os.environ.items() if key != "TORCHINDUCTOR_CACHE_DIR"}
        # Compilers that a pool of workers starts would not be counted.
        environment |= {"SIMREAL_CACHE": cache, "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        for name in ("Empty cache", "After a restart"):
            print(name, flush=True)
            subprocess.run([sys.executable, __file__, *sys.argv[1:], "--child"], env=environment, check=True)


if __name__ == "__main__":
    main()
