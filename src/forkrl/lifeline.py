"""Runs a command, and ends it and its children when standard input closes.

The parent holds the other end of that pipe, so this works even when the parent is killed outright.
It must be started as the leader of a session of its own.
"""

import os
import signal
import subprocess
import sys
import threading
import time

GRACE_SECONDS = 10


def _stop_when_orphaned() -> None:
    sys.stdin.buffer.read()
    os.killpg(0, signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
        threading.Thread(target=_stop_when_orphaned, daemon=True).start()
        print(f"{sys.argv[1]} ended with status {child.wait()}", flush=True)
    except OSError as error:
        print(f"cannot run {sys.argv[1]}: {error}", flush=True)
    finally:
        os.killpg(0, signal.SIGKILL)
