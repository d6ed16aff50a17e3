import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import binomtest

import reliaudit as ra
from reliaudit import report
from reliaudit.report import Cell, Section, Table, View
from reliaudit.report.cell import Tally
from reliaudit.report.overview import summary_of
from reliaudit.report.section import BUILTINS

pytestmark = pytest.mark.filterwarnings("error:The report's section")


@pytest.fixture(scope="module")
def sections(study):
    return report.sections(study, study.registry)


def entry(table, keys, column):
    (row,) = (row for row in table.rows if tuple(row[: len(keys)]) == keys)
    return row[table.columns.index(column)]


def test_a_full_study_fills_every_section(sections):
    of_other_tasks = ("labels", "binary", "thresholds", "risks", "binary_subgroups", "sites", "measures")
    assert list(sections) == [name for name in BUILTINS if name not in of_other_tasks]
    for name, section in sections.items():
        assert section.tables and (section.figures or name in ("cases", "run")), name
        assert not re.search(r"\bnan\b|n/a|None", section.sentence), name


def test_a_section_without_data_says_what_would_fill_it(plain):
    empty = {name: each.sentence for name, each in report.sections(plain).items() if not each.tables}
    assert {
        "label_free",
        "subgroups",
        "ood",
        "explanations",
        "variants",
        "seeds",
        "methods",
        "repair",
    } <= set(empty)
    assert all("needs" in sentence for sentence in empty.values())


def test_the_manual_names_real_files_for_the_papers_tables_and_figures(saved, request):
    page = (request.config.rootpath / "docs" / "skin-lesion-study.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (Table|Figure) (\d+) \|.*\| (.*) \|$", page, flags=re.MULTILINE)
    assert {int(number) for kind, number, _ in rows if kind == "Table"} == set(range(2, 18))
    assert {int(number) for kind, number, _ in rows if kind == "Figure"} == set(range(4, 15))
    for kind, _, names in rows:
        for name in re.findall(r"`(.*?)`", names):
            for suffix in (".svg", ".pdf") if kind == "Figure" else (".md", ".tex"):
                file = name.replace("SOURCE", "source").replace("TARGET", "phone") + suffix
                assert (saved("study") / f"{kind.lower()}s" / file).is_file()


def test_tables_hold_the_mean_and_spread_over_seeds(sections, study, figure):
    seeds = [figure(study, "phone", "macro_f1", stage="raw", variant="full", seed=seed) for seed in "01"]
    cell = entry(sections["accuracy"].tables["overall"], ("phone", "raw"), "Macro-F1")
    values = [row["value"] for row in seeds]
    assert cell.value == pytest.approx(np.mean(values))
    assert cell.sd == pytest.approx(np.std(values, ddof=1))
    assert cell.low == pytest.approx(np.mean([row["low"] for row in seeds]))
    assert entry(sections["accuracy"].tables["overall"], ("phone", "raw"), "Cases").value == 560


def test_confusion_has_true_classes_in_its_rows(audit):
    labels = np.arange(600) % 3
    answers = np.where(labels == 2, 0, labels)
    cases = ra.Predictions(logits=9 * np.eye(3)[answers], labels=labels, classes=["a", "b", "c"])
    section = report.sections(audit(cases, policy={"calibrator": "temperature"}))["accuracy"]
    assert entry(section.tables["confusion-source"], ("c",), "Taken for a").value == 1
    assert entry(section.tables["confusion-source"], ("a",), "Taken for c").value == 0


def test_the_real_skin_shift_has_its_known_figures_and_marks(shared, audit):
    def read(name, **columns):
        return ra.io.read_predictions(
            shared / "predictions" / "skin_resnet18" / name, group="case", **columns
        )

    source = read("dermoscopy.csv", domain="clinic", partition="partition")
    target, policy = {"smartphone": read("smartphone.csv")}, {"calibrator": "class_temperature"}
    table = summary_of(audit(source, target, name="dermoscopy", policy=policy)).figures["headline"].tables[""]
    shown = {
        name: (first.text, second.text, getattr(second, "mark", "")) for name, first, second in table.rows
    }
    assert shown["Accuracy, own classes"] == ("81.2%", "50.5%", "worse")
    assert shown["Accuracy, all cases"] == ("76.9%", "33.9%", "worse")
    assert shown["Accepted, all cases"] == ("29.7%", "0.4%", "lower")


def test_the_mistakes_of_all_labels_are_counted(several_labels):
    view = View(several_labels)
    wrong = 0
    for label in view.classes:
        for metric in ("sensitivity", "specificity"):
            right = view.tally("ward", metric, class_=label)
            wrong += right.n - right.hits
    (table,) = report.sections(several_labels)["cases"].tables.values()
    assert re.findall(r"\d+", table.note) == [str(len(table.rows)), str(wrong)]


def test_the_figures_by_threshold_agree_with_counting(screening, saved, drawn):
    rows = drawn(400, 2)
    truth, table = rows.labels == 1, pd.read_csv(saved("screening") / "thresholds.csv")
    assert set(table.loc[table["in_use"], "threshold"]) == {0.2}
    for threshold, figures in table.groupby("threshold"):
        flagged, figures = rows.probabilities[:, 1] >= threshold, figures.set_index("metric")
        among = {"sensitivity": flagged[truth], "specificity": ~flagged[~truth], "predicted_share": flagged}
        among |= {"precision": truth[flagged], "npv": ~truth[~flagged]}
        for metric, hits in among.items():
            assert tuple(figures.loc[metric, ["count", "n"]]) == (hits.sum(), len(hits))
            low, high = binomtest(int(hits.sum()), len(hits)).proportion_ci()
            assert tuple(figures.loc[metric, ["low", "high"]]) == pytest.approx((low, high), abs=0.005)
        benefit = (flagged & truth).mean() - (flagged & ~truth).mean() * threshold / (1 - threshold)
        assert figures.loc["net_benefit", "value"] == pytest.approx(benefit)


def test_each_of_several_labels_has_its_figures_by_threshold(saved):
    table = pd.read_csv(saved("several_labels") / "thresholds.csv").query("in_use")
    assert table.groupby(["class", "threshold"]).size().to_dict() == {("fluid", 0.4): 6, ("mass", 0.4): 6}


def test_an_estimate_that_draws_on_unlabelled_cases_is_not_shown_as_a_count(drawn):
    rows = drawn(600, 2)
    partly = drawn(600, 2, labels=[str(c) if row % 3 else None for row, c in enumerate(rows.labels)])
    view = View(ra.validate({"whole": rows, "partly": partly}, analysis={"resamples": 100}))
    assert isinstance(view.tally("whole", "sensitivity", class_="1"), Tally)
    assert not isinstance(view.tally("partly", "sensitivity", class_="1"), Tally)


@pytest.mark.parametrize("shape", ["top-1", "only unknown classes", "one row", "never wrong", "unlabelled"])
def test_awkward_inputs_give_whole_sections(audit, drawn, shape):
    source = drawn(300, attributes={"site": np.resize(["a", "b"], 300)})
    target = {
        "top-1": source,
        "only unknown classes": drawn(30, labels=["owl"] * 30),
        "one row": drawn(1, attributes={"site": ["c"]}),
        "never wrong": drawn(50, skill=50.0),
        "unlabelled": drawn(50, labels=None, attributes={"site": ["a"] * 50}),
    }[shape]
    if shape == "top-1":
        top = {"confidence": source.probabilities.max(axis=1), "predicted": source.predicted}
        source = target = ra.Predictions(**top, labels=source.labels, classes=source.classes)
    result = audit(target if shape == "never wrong" else source, {"new": target}, repair={"draws": 5})
    for name, section in report.sections(result).items():
        assert section.sentence and not re.search(r"\bnan\b|n/a|None| \.", section.sentence), name


def test_a_thousand_classes_show_the_weakest_and_export_all(many_classes, saved):
    view = View(many_classes)
    rows = (
        (saved("many_classes") / "tables" / "coverage-classes-new.md")
        .read_text(encoding="utf-8")
        .splitlines()
    )
    classes = [row.split("|")[1].strip() for row in rows if re.match(r"\| \d", row)]
    assert sorted(classes) == sorted(many_classes.classes)
    highs = [view.get("new", "coverage", class_=class_).high for class_ in classes]
    assert highs[0] == np.nanmin(highs)
    assert "The first 120 of 1,000 rows" in (saved("many_classes") / "report.html").read_text(
        encoding="utf-8"
    )


class Plugin:
    @ra.hookimpl
    def register_sections(self, register):
        register("mine", self.mine)
        register("silent", lambda view: None)

    @staticmethod
    def mine(view):
        figure = Figure(figsize=(3.6, 2))
        figure.add_subplot().set_title("$a^$")
        table = Table(
            "My table", ["Accuracy"], [[view.get(view.source, "accuracy")], [Cell(note="no reason")]]
        )
        return Section("<b>Mine</b>", "An answer.", figures={"plot": figure}, tables={"rows": table})


class Broken:
    @ra.hookimpl
    def register_sections(self, register):
        register("broken", lambda view: 1 / 0)


def test_a_plugins_section_comes_before_the_caveats_and_is_saved_like_any_other(plain, tmp_path):
    registry = ra.Registry([Plugin()], installed=False)
    plain.replace(registry=registry, synthetic=True).save(tmp_path, exports=True)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert re.findall(r'<section [^>]*data-name="(\w+)"', page)[-2:] == ["mine", "run"]
    assert "&lt;b&gt;Mine&lt;/b&gt;" in page
    assert "Synthetic data" in (tmp_path / "figures" / "mine-plot.svg").read_text(encoding="utf-8")
    assert "My table (synthetic data)" in (tmp_path / "tables" / "mine-rows.tex").read_text(encoding="utf-8")


def test_a_plugins_broken_section_is_a_failure_that_names_the_plugin(plain, tmp_path):
    with pytest.raises(ra.ReliauditError, match=r"'broken' of .*Broken.*ZeroDivisionError"):
        plain.replace(registry=ra.Registry([Broken()], installed=False)).save(tmp_path)


def test_beside_cases_outside_the_classes_an_unlabelled_target_keeps_its_figures(audit, drawn):
    base = drawn(800)
    labels = np.where(np.arange(800) < 80, "owl", base.labels.astype(str))
    source = ra.Predictions(logits=base.scores, labels=labels, classes=base.classes)
    result = audit(source, {"phone": drawn(300, seed=1, labels=None)})
    phone = {row[0]: row[-1] for row in summary_of(result).figures["headline"].tables[""].rows}
    accepted = (result.decisions["phone"]["action"] == "accept").mean()
    assert phone["Accepted, all cases"].value == pytest.approx(accepted)
    assert phone["Outside its classes"].missing  # which is not to say that there are none


def test_a_table_says_whether_it_counts_the_cases_outside_the_classes(shifted, plain):
    tables = report.sections(shifted)["gate"].tables
    assert ["leaves out" in tables[name].note for name in ("all-cases", "actions")] == [False, True]
    assert not report.sections(plain)["gate"].tables["actions"].note


def test_a_required_class_has_a_row_on_the_first_page_that_marks_its_drop(audit, drawn):
    result = audit(
        drawn(2000, skill=3.0), {"phone": drawn(900, skill=1.0, seed=1)}, require="sensitivity[class=1]>=0.9"
    )
    phone = {row[0]: row[-1] for row in summary_of(result).figures["headline"].tables[""].rows}
    assert (phone["Sensitivity for 1"].value, phone["Sensitivity for 1"].mark) == (
        result.checks[0].value,
        "worse",
    )


def test_nothing_is_concluded_of_a_net_benefit_that_was_not_tested(audit, drawn):
    result = audit(drawn(2000, 2, 3.0), {"phone": drawn(300, 2, labels=None)})
    assert not re.search("shown|clear", report.sections(result)["benefit"].sentence)
