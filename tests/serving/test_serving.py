import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from support.studies import STAND_IN_VLLM

from forkrl.config.study import VllmSettings
from forkrl.grading.failures import GraderError
from forkrl.grading.settings import ChatGraderSettings
from forkrl.serving import Server


def serve(folder, devices=None, **vllm):
    settings = VllmSettings(**{"command": STAND_IN_VLLM, **vllm})
    return Server(
        ChatGraderSettings(model="m"), str(folder / "weights"), settings, folder / "job.log", devices
    )


def processes(folder):
    everything = psutil.process_iter(["cmdline"])
    return [process for process in everything if str(folder / "weights") in (process.info["cmdline"] or ())]


def servers(folder):
    return [process for process in processes(folder) if "forkrl.lifeline" not in process.info["cmdline"]]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_each_replica_has_its_own_device_and_loopback_port_and_stops_with_the_job(tmp_path):
    with pytest.raises(KeyError), serve(tmp_path, ["2", "3"]) as server:
        server.wait_ready()
        assert sorted(process.environ()["CUDA_VISIBLE_DEVICES"] for process in servers(tmp_path)) == [
            "2",
            "3",
        ]
        assert len({url for url in server.urls if url.startswith("http://127.0.0.1:")}) == 2
        raise KeyError
    wait_until(lambda: not processes(tmp_path))


def test_a_dead_grader_is_restarted_a_bounded_number_of_times(tmp_path):
    with serve(tmp_path, restarts=1) as server:

        def kill_and_wait():
            [process] = servers(tmp_path)
            process.kill()
            wait_until(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE)
            server.wait_ready()

        server.wait_ready()
        kill_and_wait()
        with pytest.raises(GraderError, match="stopped after 1 restarts"):
            kill_and_wait()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ([sys.executable, "-c", "raise SystemExit('out of memory')"], "out of memory"),
        (["no-such-vllm"], "cannot run no-such-vllm"),
        ([sys.executable, "-c", "import time; time.sleep(600)"], "vllm.startup_seconds"),
    ],
)
def test_a_server_that_never_starts_gives_its_cause(tmp_path, command, cause):
    patience = 0.5 if "startup" in cause else 600
    with (
        pytest.raises(GraderError, match=cause),
        serve(tmp_path, command=command, startup_seconds=patience) as server,
    ):
        server.wait_ready()


def test_no_server_outlives_a_job_that_is_killed_outright(tmp_path):
    script = f"""
import sys
from pathlib import Path
from forkrl.serving import ChatGraderSettings, Server, VllmSettings
vllm = VllmSettings(command={STAND_IN_VLLM})
Server(ChatGraderSettings(model="m"), {str(tmp_path / "weights")!r}, vllm, Path(sys.argv[1])).wait_ready()
print(flush=True)
input()
"""
    command = [sys.executable, "-c", script, tmp_path / "job.log"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as job:
        job.stdout.readline()
        assert servers(tmp_path)
        os.killpg(job.pid, signal.SIGKILL)
    wait_until(lambda: not processes(tmp_path))
