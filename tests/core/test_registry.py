import json
from types import SimpleNamespace

import numpy as np
import pytest

import reliaudit as ra
from reliaudit.plugins import registry, state
from reliaudit.settings import Settings


class Offers:
    def __init__(self, name, component=lambda: {}):
        self.__name__, self.name, self.component = f"offers-{name}", name, component

    @ra.hookimpl
    def register_calibrators(self, register):
        register(self.name, self.component)


class Misspelt:
    @ra.hookimpl
    def register_calibraters(self, register):
        register("lost", dict)


def test_a_broken_plugin_never_stops_the_others(monkeypatch):
    loaders = {"a": lambda: 1 / 0, "b": Misspelt, "c": lambda: Offers("fine")}
    points = [SimpleNamespace(name=name, dist=None, load=load) for name, load in loaders.items()]
    monkeypatch.setattr(registry, "entry_points", lambda group: points)
    found = ra.Registry()
    assert found.create("calibrator", "fine") == {}
    assert [name for name, _ in found.failures] == ["a", "b"]
    with pytest.raises(ra.InputError, match=r"a failed to load: ZeroDivisionError.*register_calibraters"):
        found.create("calibrator", "lost")


def test_a_name_claimed_twice_names_both():
    with pytest.raises(ra.InputError, match="both reliaudit and offers-temperature"):
        ra.Registry([Offers("temperature")], installed=False).create("calibrator", "temperature")


def test_a_component_that_cannot_be_imported_names_its_distribution():
    with pytest.raises(ra.ReliauditError, match="offers-late failed to load: ModuleNotFoundError"):
        ra.Registry([Offers("late", "no_such_module:Thing")], installed=False).create("calibrator", "late")


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("lacc", {}, "Did you mean 'lac'"),
        ("lac", {"alpah": 0.1}, "Did you mean 'alpha'"),
        ("lac", {"alpha": 2}, "got 2"),
    ],
)
def test_wrong_names_and_settings_are_refused(name, settings, cause):
    with pytest.raises(ra.InputError, match=cause):
        ra.Registry(installed=False).create("conformal", name, settings)


@pytest.mark.parametrize("parent_was_used", [False, True])
def test_a_component_has_its_own_settings_whatever_was_built_before(parent_was_used):
    class Parent(Settings):
        label: str = ""

    class Child(Parent):
        path: str

    if parent_was_used:
        Parent()
    found = ra.Registry([Offers("child", Child)], installed=False)
    with pytest.raises(ra.InputError, match=r"Unknown calibrator 'child' setting 'pth'. Did you mean 'path'"):
        found.create("calibrator", "child", {"pth": "a.csv"})
    assert found.create("calibrator", "child", {"path": "a.csv"}).path == "a.csv"


def test_state_survives_standard_json():
    array = np.array([[0.1, np.inf], [-np.inf, np.nan]], dtype=np.float32)
    original = {"array": array, "keys": {1: -np.inf, "$array": None}, "names": np.array(["a", "bc"])}
    restored = state.decode(json.loads(json.dumps(state.encode(original), allow_nan=False)))
    np.testing.assert_equal(restored, original)
    assert restored["array"].dtype == np.float32
