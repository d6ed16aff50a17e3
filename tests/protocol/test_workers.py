"""Real processes, stopped for real."""

import contextlib
import os
import signal
import subprocess
import sys
import threading

import pytest
from filelock import FileLock
from pandas.testing import assert_frame_equal

import reliaudit as ra
from reliaudit.protocol.workers import thread_settings
from reliaudit.storage import OutputFolder

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def test_cores_are_divided_unless_the_user_has_said():
    assert set(thread_settings({}, cores=16, workers=3).values()) == {"5"}
    assert set(thread_settings({}, cores=2, workers=3).values()) == {"1"}
    chosen = thread_settings({"OMP_NUM_THREADS": "3", "MKL_NUM_THREADS": "2"}, cores=16, workers=2)
    assert chosen == {"OMP_NUM_THREADS": "3", "OPENBLAS_NUM_THREADS": "3", "MKL_NUM_THREADS": "2"}


def test_processes_give_the_serial_result_and_a_crash_loses_only_its_own_job(
    project, new_project, monkeypatch
):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    (project.folder / "crash-2").touch()
    outcomes = project.gather("seeds=[1, 2, 3]", jobs=2)
    assert [seed for (_, seed), outcome in outcomes.items() if outcome.failures] == [2]
    assert "main, seed 2: its worker was lost" in str(outcomes["main", 2].failures[0])
    fits = project.calls("fit")
    assert len({call["pid"] for call in fits} - {os.getpid()}) >= 2
    assert {call["threads"] for call in fits} == {"1"}
    assert project.scores("seeds=[1, 3]") == new_project("serial").scores("seeds=[1, 3]")
    assert len(project.calls("fit")) == 3


@contextlib.contextmanager
def stopped_afterwards(process):
    with process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("stop", "arguments"), [("ctrl-c", []), ("kill -9", ["--jobs", "2"])], ids=["ctrl-c", "kill-9"]
)
def test_a_stopped_run_keeps_earlier_results_and_resumes(project, new_project, no_report, stop, arguments):
    project.run("seeds=[1]", out=project.out)
    earlier = (project.out / "results.json").read_bytes()
    (project.folder / "wait-2").touch()
    with stopped_afterwards(project.start("--set", "seeds=[1, 2]", *arguments)) as process:
        project.wait_for("waiting")
        with pytest.raises(ra.InputError, match="Another run is writing"):
            project.run("seeds=[3]", out=project.out)
        if stop == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)
            error = process.communicate(timeout=60)[1]
            assert process.returncode == 3 and "Interrupted" in error and "Traceback" not in error
        else:
            process.kill()
        for lock in project.folder.glob(".reliaudit-cache/jobs/*/lock"):
            with FileLock(lock, timeout=60):  # the orphaned worker must let go by itself
                pass
    assert (project.out / "results.json").read_bytes() == earlier
    (project.folder / "wait-2").unlink()
    with OutputFolder(project.out):
        resumed = project.scores("seeds=[1, 2]")
    epochs = [(call["seed"], call["epoch"]) for call in project.calls("epoch")]
    assert epochs == [(seed, epoch) for seed in (1, 2) for epoch in range(3)]
    assert resumed == new_project("unbroken").scores("seeds=[1, 2]")


def test_a_dask_cluster_that_loses_a_worker_gives_the_serial_result(project, new_project, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(distributed.LocalCluster(n_workers=0, protocol="tcp://", **options))
        address = cluster.scheduler_address
        assert address.startswith("tcp://127.0.0.1:")
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command += ["--local-directory", tmp_path]
        workers = [
            stack.enter_context(stopped_afterwards(subprocess.Popen(command, start_new_session=True)))
            for _ in range(2)
        ]
        cluster.wait_for_workers(2, timeout=240)
        (project.folder / "wait-1").touch()

        def kill_the_worker_of_seed_1():
            try:
                (waiting,) = project.wait_for("waiting")
                next(worker for worker in workers if worker.pid == waiting["pid"]).kill()
            finally:
                (project.folder / "wait-1").unlink()

        killer = threading.Thread(target=kill_the_worker_of_seed_1)
        killer.start()
        result = project.run("seeds=[1, 2]", scheduler=address)
        killer.join()
        assert sorted(worker.poll() or 0 for worker in workers) == [-signal.SIGKILL, 0]
    epochs = [call for call in project.calls("epoch") if call["seed"] == 1]
    assert [call["epoch"] for call in epochs] == [0, 1, 2]
    assert {call["pid"] for call in epochs} == {worker.pid for worker in workers}
    assert_frame_equal(result.table, new_project("serial").run("seeds=[1, 2]").table, check_exact=True)


def test_a_scheduler_without_dask_says_what_to_install(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ra.InputError, match=r"dask\[distributed\]"):
        project.run(scheduler="tcp://127.0.0.1:8786")
