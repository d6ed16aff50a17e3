"""Copied beside each test's protocol. Files in that folder, named `<order>-<seed>`, steer the classifier."""

import json
import os
import signal
import time
from pathlib import Path

import numpy as np

import reliaudit as ra

CLASSES = ("pear", "apple", "fig")


def log(event, **facts):
    with Path("calls.log").open("a") as file:
        file.write(json.dumps({"event": event, "pid": os.getpid(), **facts}) + "\n")


def cases(seed=0, noise=1.0, prefix="near", rows=360, absent=None):
    rng = np.random.default_rng(seed)
    patients = np.arange(rows) // 2
    labels = patients % 3
    return ra.Cases(
        inputs=2 * np.eye(3)[labels] + rng.normal(scale=noise, size=(rows, 3)),
        labels=np.array(CLASSES)[labels],
        ids=[f"{prefix}-{row}" for row in range(rows)],
        groups=[f"{prefix}-patient-{patient}" for patient in patients],
        attributes={"sex": np.where(patients % 2, "f", "m")},
        absent=absent or {},
    )


class Centroids:
    """Moves each class's centre towards a random draw of its rows, and saves after every epoch."""

    def __init__(self, *, rate=0.5, epochs=3, weights=None):
        self.rate, self.epochs, self.weights = rate, epochs, weights

    def check(self):
        if self.weights and not Path(self.weights).exists():
            raise ra.InputError(f"The weights {self.weights} are missing.")

    def fit(self, train, validation, context):
        seed, checkpoint = context.seed, context.folder / "checkpoint.json"
        seen = {"train": train.groups.tolist(), "validation": validation.groups.tolist()}
        log(
            "fit",
            seed=seed,
            labels=sorted(set(train.labels)),
            threads=os.environ.get("OMP_NUM_THREADS"),
            **seen,
        )
        if Path(f"fail-{seed}").exists():
            raise RuntimeError("[bold]out of luck[/]")
        if Path(f"crash-{seed}").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        done, centres = json.loads(checkpoint.read_text()) if checkpoint.exists() else (0, 0.0)
        for epoch in range(done, self.epochs):
            context.progress("Training", epoch, self.epochs)
            if epoch == 2 and Path(f"wait-{seed}").exists():
                log("waiting", seed=seed)
                while Path(f"wait-{seed}").exists():
                    time.sleep(0.1)
            drawn = train.subset(np.random.default_rng([seed, epoch]).random(len(train)) < 0.7)
            means = np.array([drawn.inputs[drawn.labels == name].mean(axis=0) for name in context.classes])
            centres = ((1 - self.rate) * np.array(centres) + self.rate * means).tolist()
            checkpoint.write_text(json.dumps([epoch + 1, centres]))
            log("epoch", seed=seed, epoch=epoch)
        self.centres, self.classes = np.array(centres), context.classes

    def predict(self, cases):
        log("predict", rows=len(cases), labelled=cases.labels is not None)
        distances = ((cases.inputs[:, None] - self.centres) ** 2).sum(axis=2)
        return ra.Predictions(logits=-distances / 2, classes=self.classes, features=cases.inputs)


class Probed(Centroids):
    def probe(self, cases):
        if Path("fail-probe").exists():
            raise ValueError("no probe today")
        return {"flipped": self.predict(ra.Cases(inputs=cases.inputs[:, ::-1]))}


class Unexplainable(Centroids):
    def explainable(self, cases):
        raise RuntimeError("no gradients here")
