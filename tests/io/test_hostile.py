"""Whatever a file holds, the outcome is a result or a clear error."""

import contextlib
import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reliaudit import limits
from reliaudit.errors import InputError
from reliaudit.io import ReadOptions, read, read_table

fuzz = settings(
    max_examples=100, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
FRAME = pd.DataFrame({"id": range(6), "label": ["a", "b"] * 3, "logit_a": [0.5] * 6, "logit_b": [-1.5] * 6})


def saved(save, *arguments, **keywords):
    save(file := io.BytesIO(), *arguments, **keywords)
    return file.getvalue()


def npy_claiming(shape, dtype="<f8"):
    header = {"descr": dtype, "fortran_order": False, "shape": shape}
    return saved(np.lib.format.write_array_header_1_0, header) + bytes(64)


def zipped(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.npy", content)
    return file.getvalue()


SAMPLES = {
    "csv": FRAME.to_csv().encode(),
    "jsonl": FRAME.to_json(orient="records", lines=True).encode(),
    "parquet": saved(FRAME.to_parquet),
    "xlsx": saved(FRAME.to_excel),
    "npz": saved(np.savez, logits=np.eye(3) - 0.5, labels=np.arange(3)),
    "npy": saved(np.save, np.eye(3) - 0.5),
}


@pytest.mark.parametrize("shape", [(10**12, 10), (2**40, 2**40), (10**12, 0), (9,), (-1, 2)])
def test_a_lying_npy_header(refusal, write, shape):
    for content in (npy_claiming(shape), npy_claiming(shape, "<U0")):
        assert "a.npy" in refusal(write(content, "a.npy"))
        assert "a.npz" in refusal(write(zipped(logits=content), "a.npz"))


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


def test_nothing_is_unpickled(refusal, write):
    objects = np.array([Trap()], dtype=object)
    assert "astype(str)" in refusal(write(saved(np.save, objects), "a.npy"))
    assert "astype(str)" in refusal(write(saved(np.savez, logits=objects), "a.npz"))
    for form in ("pkl", *SAMPLES):
        assert f"a.{form}" in refusal(write(pickle.dumps(Trap()), f"a.{form}"))


@pytest.mark.parametrize("form", SAMPLES)
def test_the_size_limits(refusal, write, monkeypatch, form):
    path = write(SAMPLES[form], f"a.{form}")
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 50)
    assert "Bytes once unpacked" in refusal(path)
    monkeypatch.setattr(limits, "FILE_BYTES", 50)
    assert "Bytes in the file" in refusal(path)


def test_small_files_that_unpack_to_much(refusal, write, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 2**20)
    zeros = np.zeros(200_000)
    bombs = {
        "a.npz": saved(np.savez_compressed, logits=zeros),
        "rows.parquet": saved(pd.DataFrame({"prob": zeros}).to_parquet),
        "text.parquet": saved(pd.DataFrame({"prob": 0.5, "note": ["x" * 10_000] * 2000}).to_parquet),
        "a.jsonl": "".join(json.dumps({f"key{row}": 0}) + "\n" for row in range(1000)).encode(),
    }
    for name, bomb in bombs.items():
        assert len(bomb) < 50_000
        assert "past the limit" in refusal(write(bomb, name))


def test_deep_nesting_and_endless_width(refusal, write):
    assert "nested too deeply" in refusal(write('{"a":' + "[" * 100_000, "a.jsonl"))
    assert "nesting" in refusal(write('{"a":' * 100 + "1" + "}" * 100, "a.jsonl"))
    assert "Columns" in refusal("0.5," * 300_000)


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")

    def outcome(content, form, like=None, **options):
        (path := folder / f"file.{form}").write_bytes(content)
        with contextlib.suppress(InputError):
            assert len(read_table(path)) > 0
        try:
            cases = read(path, ReadOptions(**options), like=like).predictions
        except InputError as error:
            return str(error)
        assert len(cases) > 0
        assert np.isfinite(cases.scores).all()
        return None

    return outcome


NAMES = st.sampled_from([
    *("id", "label", "Label", "logit_a", "logit_b", "prob_a", "prob_b", "prob_0", "prob_1", "prob", "logits"),
    *("pred", "confidence", "a", "b", "0", "1", "2", "", "true_a", "true_b", "features", "passes", "case_id"),
])  # fmt: skip
TEXTS = st.sampled_from([
    *("0", "1", "2", "-1", "0.5", "0.2512", "0.75", "0,5", "1.234,5", "-2.5", "50", "50%", "1e308", "1e999"),
    *("007", "a", "b", "", " ", "NA", "nan", "inf", "true", "Total", '"', '"[0.5, 0.5]"', "[1 2 3]", "[]"),
    *("[[", "\0", "²", "٣", "9" * 30),
])  # fmt: skip
VALUES = st.recursive(
    TEXTS | st.none() | st.booleans() | st.integers(-1, 2) | st.integers() | st.floats() | st.floats(0, 1),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=2),
    max_leaves=4,
)
OPTIONS = st.just({}) | st.fixed_dictionaries(
    {},
    optional={
        **dict.fromkeys(("label", "id", "group", "partition", "predicted", "by"), NAMES),
        "scores": st.sampled_from(["*", "prob*", "a,b", "0,1", "prob", "logits"]),
        "kind": st.sampled_from(["logits", "probabilities", "percentages"]),
        "first_label": st.sampled_from([0, 1]),
        "classes": st.sampled_from(["a,b", "a", "a,a", "1,0", "a,b,c"]),
        "like": st.sampled_from([("a", "b"), ("0", "1"), ("1", "2", "3")]),
        "drop_unscored": st.booleans(),
    },
)


@st.composite
def tables(draw, cells):
    """Mostly sound tables, as faults that come late are reached only through what is right."""
    names = draw(st.sampled_from([[], ["prob"], ["logit_a", "logit_b"], ["prob_0", "prob_1"]]))
    extra = draw(st.lists(NAMES, min_size=not names, max_size=4))
    sound = st.one_of(
        *[st.just(0.5)] * 2,
        st.sampled_from([0.5] * 9 + [None]).flatmap(lambda x: cells if x is None else st.just(x)),
    )
    row = st.tuples(*[sound] * len(names), *[cells] * len(extra))
    return names + extra, draw(st.lists(row, max_size=5))


@fuzz
@given(tables(TEXTS), st.sampled_from(",;\t "), OPTIONS)
def test_fuzzed_text(outcome, table, separator, options):
    text = "\n".join(separator.join(map(str, row)) for row in (table[0], *table[1]))
    assert "damaged" not in (outcome(text.encode(), "csv", **options) or "")


@fuzz
@given(tables(VALUES), OPTIONS)
def test_fuzzed_json_lines(outcome, table, options):
    text = "\n".join(json.dumps(dict(zip(table[0], row, strict=True))) for row in table[1])
    assert "damaged" not in (outcome(text.encode(), "jsonl", **options) or "")


ARRAYS = st.builds(
    lambda shape, value, dtype: np.resize(np.array([value, 0.5, 1]), shape).astype(dtype),
    st.sampled_from([(), (0,), (2,), (3,), (3,), (3, 1), (3, 2), (3, 2), (3, 0), (3, 2, 2), (3, 1, 2)]),
    st.sampled_from([0, 0.5, -1, 100]),
    st.sampled_from(["f2", "f8", "f8", ">f4", "i1", "?", "c8", "U4", "S4", "M8[s]"]),
)


@fuzz
@given(st.dictionaries(NAMES | st.sampled_from(["classes", "ood_logits"]), ARRAYS, max_size=4), OPTIONS)
def test_fuzzed_arrays(outcome, arrays, options):
    assert "damaged" not in (outcome(saved(np.savez, **arrays), "npz", **options) or "")


@fuzz
@given(
    st.sampled_from(sorted(SAMPLES)),
    st.floats(0, 1),
    st.integers(0, 8) | st.just(10**6),
    st.binary(max_size=8),
)
def test_damaged_files(outcome, form, where, cut, patch):
    content = SAMPLES[form]
    at = int(where * len(content))
    message = outcome(content[:at] + patch + content[at + cut :], form)
    assert message is None or "file" in message
