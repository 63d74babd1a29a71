"""A one-node Ray cluster that stays on loopback. It prints its address, and runs until its standard input closes.

RAY_AUTH_TOKEN=SECRET python -m tests.bridge.batch.ray_head FOLDER
"""

import os
import sys
from pathlib import Path
from unittest.mock import patch

ON_LOOPBACK = {
    # Despite the name it works on Linux too. Ray otherwise finds its own address by routing to a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
}


def main(folder):
    # Even with no dashboard and no usage statistics, Ray's API server asks the clouds' metadata addresses where it
    # runs, unless it finds this file. The server is not started either.
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(ON_LOOPBACK, HOME=folder)
    import ray
    from ray._private.node import Node

    with patch.object(Node, "start_api_server"):
        context = ray.init(
            "local",
            num_cpus=2,
            num_gpus=0,
            # Ray looks up the kind of a TPU at a metadata address.
            resources={"TPU": 0},
            include_dashboard=False,
            object_store_memory=80 << 20,
            log_to_driver=False,
            _node_ip_address="127.0.0.1",
            _temp_dir=folder,
        )
    print(context.address_info["gcs_address"], flush=True)
    sys.stdin.read()
    ray.shutdown()


if __name__ == "__main__":
    main(sys.argv[1])
