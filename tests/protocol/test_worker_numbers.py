"""Each worker process has a number of its own, by which a classifier can choose its GPU."""

import os
from collections import namedtuple
from types import SimpleNamespace
from unittest.mock import MagicMock

from reliaudit.protocol import workers


def test_workers_are_numbered_and_a_replacement_takes_the_free_number(monkeypatch):
    started, running = [], {}

    class Pool:
        def __init__(self, size, env, **settings):
            self.number, self.shutdown = env["RELIAUDIT_WORKER"], MagicMock()
            started.append(self.number)

        def submit(self, perform, job, data):
            running[job.name] = self.number
            outcome = SimpleNamespace(failures=["crashed"] if job.name == "crashes" else [])
            return SimpleNamespace(
                done=lambda: job.name != "slow" or "last" in running, result=lambda: outcome
            )

    monkeypatch.setattr(workers.loky, "ProcessPoolExecutor", Pool)
    job = namedtuple("Job", "name cache")
    jobs = [job(name, MagicMock()) for name in ("slow", "crashes", "next", "last")]
    assert len(list(workers.in_processes(jobs, None, MagicMock(), 2))) == 4
    assert running == {"slow": "0", "crashes": "1", "next": "1", "last": "1"}
    assert started == ["0", "1", "1"]
    assert "RELIAUDIT_WORKER" not in os.environ
