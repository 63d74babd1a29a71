"""A local worker process: one line of JSON in for each request, and one out for each reply."""

import json
import os
import sys
from queue import SimpleQueue
from threading import Thread

from bridge.batch.runner import Runner


def _listen(requests: SimpleQueue[bytes]) -> None:
    for line in sys.stdin.buffer:
        requests.put(line)
    # The pipe closes however the batch ends, even by `kill -9`, and a job that hangs must not outlive it.
    os._exit(0)


def main() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    # What a library prints must not get among the replies.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    requests: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_listen, args=(requests,), daemon=True).start()
    runner = Runner()
    try:
        while True:
            print(json.dumps(runner.handle(json.loads(requests.get()))), file=replies, flush=True)
    except (BrokenPipeError, KeyboardInterrupt):
        os._exit(1)


if __name__ == "__main__":
    main()
