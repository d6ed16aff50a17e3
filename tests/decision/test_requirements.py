import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reliaudit import InputError
from reliaudit.requirements import check_requirements, parse_requirements
from reliaudit.selector import spelled


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("accuracy>=0.8", {"metric": "accuracy", "at_least": True, "limit": 0.8}),
        (" Macro-F1 ≥ 80 % ", {"metric": "macro_f1", "at_least": True, "limit": 0.8}),
        ("ece<.05", {"at_least": False, "limit": 0.05}),
        ("sensitivity[MEL]>=0.9", {"by_class": True, "class_": "MEL"}),
        ("coverage[class=*]>=0.85", {"by_class": True, "class_": None}),
        ("nll[dataset=phone, stage=raw]<=1.5", {"dataset": "phone", "stage": "raw", "limit": 1.5}),
        ("accuracy[sex=female, age=>=60]>=0.7", {"slice": (("sex", "female"), ("age", ">=60"))}),
        ("accuracy[slice=sex=*]>=0.7", {"slice": (("sex", None),)}),
        ('f1[class="cat, tabby"]>=0.7', {"class_": "cat, tabby"}),
    ],
)
def test_what_a_requirement_can_say(text, expected):
    (requirement,) = parse_requirements([text])
    assert {name: getattr(requirement, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("accuracy", "quotes"),
        ("accuracy=0.8", ">= or <="),
        ("acuracy>=0.8", "Did you mean 'accuracy'"),
        ("accuracy>=80", "Write 0.8 or 80%"),
        ("ece<=1", "decides nothing"),
        ("nll<=50%", "not a share"),
        ("mcc>=1e999", "lies between"),
        ("sensitivity>=0.9", r"class=\*"),
        ("ece[class=A]<=0.1", "no value for one class"),
        ("coverage[stage=raw]>=0.9", "no raw stage"),
        ("accuracy[sex=f, sex=m]>=0.9", "twice"),
        ("f1[class=MELL]>=0.9", "Did you mean 'MEL'"),
        ("accuracy[sexx=f]>=0.9", "Did you mean 'sex'"),
    ],
)
def test_a_faulty_requirement_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        check_requirements(
            parse_requirements(text), classes=["MEL", "NEV"], datasets=["phone"], attributes=["sex"]
        )


PIECES = st.sampled_from([*"[],=*\"'<>%-. 09e", "accuracy", "f1", "class", "slice", "stage", ">=", "0.5"])


@settings(max_examples=500)
@given(
    st.text()
    | st.lists(PIECES).map(lambda pieces: f"f1[{''.join(pieces)}]>=0.5")
    | st.lists(PIECES).map("".join)
)
def test_any_text_gives_a_requirement_or_a_clear_error(text):
    with contextlib.suppress(InputError):
        assert -1 <= parse_requirements([text])[0].limit < float("inf")


@given(st.text(min_size=1))
def test_any_class_name_can_be_written(name):
    assert parse_requirements([f"f1[class={spelled(name)}]>=0.5"])[0].class_ == name
