"""A table gives the same result however it was saved, or an error that names the line."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from reliaudit.errors import InputError
from reliaudit.io import read_table

CLEAN = """\
id,label,logit_cat,logit_dog,sex,age
007,cat,2.5,-0.125,f,31
008,dog,-1.5,0.75,m,
009,fox,0.25,0.5,f,47.5
010,,1e-3,3,,52
"""
HEADER, *ROWS = CLEAN.splitlines()
SEMICOLONS = CLEAN.replace(",", ";")


def by_cell(change):
    return "".join(",".join(map(change, line.split(","))) + "\n" for line in CLEAN.splitlines())


def summary(cases):
    return (
        *(cases.classes, cases.kind, cases.scores.tolist(), cases.label_names.tolist(), cases.ids.tolist()),
        {name.lower(): list(map(str, values)) for name, values in cases.attributes.items()},
    )


EXPECTED = (
    *(("cat", "dog"), "logits", [[2.5, -0.125], [-1.5, 0.75], [0.25, 0.5], [0.001, 3.0]]),
    *(["cat", "dog", "fox", ""], ["007", "008", "009", "010"]),
    {"sex": ["f", "m", "f", "None"], "age": ["31.0", "nan", "47.5", "52.0"]},
)
SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": by_cell(lambda cell: f'"{cell.replace(".", ",")}"'),
    "separator line": "sep=;\n" + SEMICOLONS,
    "title": "Pets, second run\n\n" + CLEAN,
    "padded title and export details": "Pets,,,,,\nRows,4,,,,\n,,,,,\n" + CLEAN,
    "group names above the header": "case,,model,,owner,\n" + CLEAN,
    "empty rows": "\n".join([HEADER, "", ROWS[0], "  ", ",,,,,", *ROWS[1:], ",,", ""]),
    "empty columns on both sides": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "separator after each row only": "\n".join([HEADER, *(f"{row}," for row in ROWS)]),
    "stray spaces": by_cell(lambda cell: f" {cell}\xa0"),
    "space before quotes": by_cell(lambda cell: f' "{cell}"'),
    "header in capitals": "\n".join([HEADER.upper(), *ROWS]),
    "header in words": "\n".join([HEADER.replace("_", " ").title(), *ROWS]),
    "labels in other case": CLEAN.replace(",cat,", ",CAT,").replace(",dog,", ",Dog.,"),
    "typographic minus": CLEAN.replace(",-", ",\N{MINUS SIGN}"),
    "NA for missing": CLEAN.replace("m,\n", "m,NA\n").replace("010,,", "010,NA,").replace(",,52", ",NA,52"),
    "totals": CLEAN + "Total,,1.251,4.125,,130.5\n",
    "totals and means": CLEAN + "Total,,1.251,4.125,,130.5\nAverage,,0.31,1.03,,43.5\n",
    "row names": "\n".join([HEADER, *(f"{at},{row}" for at, row in enumerate(ROWS))]),
    "commented header": "# " + CLEAN,
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_text_as_people_save_it(cases, text):
    assert summary(cases(text)) == EXPECTED


def test_what_was_skipped_or_converted_is_said(account):
    said = account("Pets\n\n" + SEMICOLONS.replace(".", ",") + "Sum;;1;4;;\n")
    for words in (
        "semicolons",
        "header on line 3, below 1 line",
        "line 8 left out",
        "decimal commas",
        "4 rows",
    ):
        assert words in said


@pytest.fixture
def frame(write):
    return pd.read_csv(write(CLEAN), dtype={"id": str})


SAVERS = {
    "a.parquet": lambda frame, file: frame.to_parquet(file),
    "indexed.pq": lambda frame, file: frame.astype({"label": "category"}).set_index("id").to_parquet(file),
    "a.XLSX": lambda frame, file: frame.to_excel(file, startrow=2, startcol=1, engine="openpyxl"),
    "a.jsonl": lambda frame, file: frame.to_json(file, orient="records", lines=True),
    "a.json": lambda frame, file: frame.to_json(file, orient="records", indent=2),
}


@pytest.mark.parametrize("name", SAVERS)
def test_other_formats(cases, frame, tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        SAVERS[name](frame, file)
    assert summary(cases(tmp_path / name)) == EXPECTED


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.jsonl"])
def test_long_ids_keep_every_digit(cases, tmp_path, name):
    ids = [2**63 - 2, 2**63 - 1]
    save = SAVERS.get(name, pd.DataFrame.to_csv)
    save(pd.DataFrame({"id": ids, "prob": [0.1234, 0.5]}), tmp_path / name)
    assert cases(tmp_path / name).ids.tolist() == list(map(str, ids))


def test_a_last_row_of_the_class_average_is_kept(cases):
    assert len(cases("label,prob_good,prob_average\ngood,0.5,0.5\ngood,0.5,0.5\naverage,0.25,0.75\n")) == 3


def test_floats_are_the_nearest_to_their_text(cases):
    logits = np.random.default_rng(0).normal(size=(500, 2)) * 10.0 ** np.arange(-20, 20, 0.08)[:, None]
    text = "logit_a;logit_b\n" + "".join(f"{a!r};{b!r}\n" for a, b in logits.tolist())
    assert np.array_equal(cases(text).scores, logits)
    assert np.array_equal(cases(text.replace(".", ",")).scores, logits)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("9,cat,nan,1,x", "line 7: the score in column 'logit_cat' is missing or NaN"),
        ("9,cat,1,,x", "line 7: the score in column 'logit_dog' is missing"),
        ("9,cat,1,-inf,x", "line 7: the score in column 'logit_dog' is infinite"),
        ("9,cat,#DIV/0!,1,x", "line 7: in column 'logit_cat', '#DIV/0!' is not a number"),
        ("9,cat,(0.5),1,x", "line 7: in column 'logit_cat', '(0.5)' is not a number"),
        ("9,cat,1", "line 7: '9,cat,1' has 3 cells, but the table has 5 columns"),
        ("9,cat,1,2,3,x", "line 7: '9,cat,1,2,3,x' has 6 cells"),
        ("1,cat,1,2,x", "line 3 and line 7: the id '1' appears twice"),
        (",cat,1,2,x", "line 7: the id is missing"),
        ('9,cat,1,2,"x\n10,dog,1,2,y', "line 7 has a stray or unclosed quote"),
    ],
)
def test_faults_name_the_files_own_line(refusal, row, words):
    text = f'Title\nid,label,logit_cat,logit_dog,note\n1,cat,1.5,0.5,"two\nlines"\n\n2,dog,0.5,1.5,x\n{row}\n'
    message = refusal(text)
    assert words in message
    assert "file.csv" in message


def test_line_numbers_hold_far_into_a_regular_file(refusal):
    rows = [f"{row},0.5,0.2512" for row in range(500)]
    rows[100], rows[400] = "", "400,0.5,oops"
    text = "Title\n\nid,logit_a,logit_b\n" + "\n".join(rows)
    for fault in ("oops", "NA", "inf", ""):
        assert "line 404:" in refusal(text.replace("oops", fault))


def test_an_unclosed_quote_late_in_a_file_loses_no_rows(refusal):
    rows = ["0.5,0.25,x"] * 300
    rows[200] = '0.5,0.25,"x'
    assert "line 202 has a stray or unclosed quote" in refusal("logit_a,logit_b,note\n" + "\n".join(rows))


def test_a_group_in_two_partitions(refusal):
    text = "patient,part,prob\nA,test,0.5\nB,test,0.5\nA,conformal,0.5\n"
    assert "line 2 and line 4: the group 'A' is in two" in refusal(text, group="patient", partition="part")


def test_a_point_among_decimal_commas_is_not_guessed(refusal):
    assert "line 2: in column 'logit_b', '1.234' has a point" in refusal("logit_a;logit_b\n0,5;1.234\n")
    assert "line 3: in column 'logit_a', '1.234' has a point" in refusal("logit_a;logit_b\n0,5;1\n1.234;2\n")


def test_one_column_with_decimal_commas(cases):
    assert cases("prob\n0,25\n1\n0,5\n").scores[:, 1].tolist() == [0.25, 1, 0.5]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_refused_with_the_fix(refusal, encoding):
    assert "Save the file as UTF-8" in refusal(CLEAN.replace("fox", "bébé").encode(encoding))


@pytest.mark.parametrize("text", ["", "\n\n", HEADER, HEADER + "\n,,,,,\n"])
def test_no_rows(refusal, text):
    assert "no rows" in refusal(text)


def test_missing_files_and_folders(refusal, tmp_path):
    assert "score.csv: There is no such file" in refusal(tmp_path / "score.csv")
    assert "folder" in refusal(tmp_path)


def test_a_decimal_comma_among_commas_is_not_guessed(refusal):
    assert "line 2: 'a,0,25' has 3 cells" in refusal("image,prob\na,0,25\nb,0,75\nc,0,5\n")


def test_a_repeated_name_matters_only_when_it_is_used(cases, refusal):
    assert len(cases("note,prob,note\na,0.5,b\n")) == 1
    assert "Two columns are named 'prob_a'" in refusal("prob_a,prob_b,prob_a\n0.5,0.5,0.1\n")


def test_workbook_with_several_sheets(cases, refusal, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Made on Monday"])
    for title, score in (("First", 0.25), ("Second", 0.75)):
        page = book.create_sheet(title)
        for row in (["label", "prob"], [1, score], [0, "#N/A" if title == "First" else 0.5]):
            page.append(row)
    book.save(path := tmp_path / "book.xlsx")
    assert "First, Second. Choose one with --sheet" in refusal(path)
    assert "Did you mean 'Second'" in refusal(path, sheet="Secnd")
    assert "row 3: the score" in refusal(path, sheet="First")
    assert cases(path, sheet="second").scores[0, 1] == 0.75


def test_json_lines_with_nested_and_mixed_values(cases, refusal, write):
    records = [
        {"id": 1, "label": "cat", "probs": {"cat": 0.75, "dog": 0.25}},
        {"probs": {"dog": "1", "cat": 0}, "id": "b", "label": 1},
    ]
    text = "\n\n".join(map(json.dumps, records))
    read = cases(write(text, "a.jsonl"))
    assert (read.scores.tolist(), read.labels.tolist()) == ([[0.75, 0.25], [0, 1]], [0, 1])
    assert "line 4: this is not JSON" in refusal(write(text + '\n{"id": 3,}', "a.jsonl"))


def test_read_table_types_names_and_lines(write):
    text = "Visits\n\nCase ID\tAge\tRegion\tCount\tIncome\n007\t50\tNA\t1\t1,250\n\n8\tNA\t\t2\t2,500\n"
    table = read_table(write(text, "visits.tab"), expect=["case_id", "age"])
    assert table.index.tolist() == [4, 6]
    assert table["case_id"].tolist() == ["007", "8"]
    assert np.array_equal(table["age"], [50, np.nan], equal_nan=True)
    assert table["Region"].fillna("missing").tolist() == ["NA", "missing"]
    assert table["Count"].dtype == np.int64
    assert table["Income"].tolist() == [1250, 2500]


def test_read_table_of_text_alone(write):
    path = write("Diagnoses\nimage,dx\na,mel\nb,nv\n")
    assert read_table(path).to_dict("list") == {"image": ["a", "b"], "dx": ["mel", "nv"]}
    with pytest.raises(InputError, match=r"file.csv: Unknown column 'images'. Did you mean 'image'"):
        read_table(path, expect=["images"])
