import dataclasses
import io
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

import reliaudit as ra
from reliaudit import report
from reliaudit.report import Cell, Table
from reliaudit.report.console import print_summary
from reliaudit.report.overview import summary_of
from reliaudit.report.summary import Item, verdict_on


def printed(result, width=80, **how):
    console = Console(file=io.StringIO(), width=width)
    report.print_result(result, console, **how)
    return console.file.getvalue()


@pytest.mark.parametrize(
    "name", ["a|b\\|", "*x* _y_ `z` ~~w~~", "<b>&amp;</b>", "[a](b) ![c](d)", "$x$ # {y}"]
)
def test_markdown_renders_a_name_as_it_was_written(name):
    page = MarkdownIt().enable(["table", "strikethrough"]).render(Table(name, [name], [[name]]).to_markdown())
    tree = ElementTree.fromstring(f"<page>{page}</page>")
    found = [element for element in tree.iter() if element.tag in ("strong", "th", "td")]
    assert [(element.text, len(element)) for element in found] == [(name, 0)] * 3


def test_latex_escapes_every_special_character():
    latex = Table("T", ["A"], [[r"[\input{x}] $a_b^c$ & 5% #~<"]]).to_latex()
    assert (
        r"{[}\textbackslash{}input\{x\}{]} \$a\_b\textasciicircum{}c\$ "
        r"\& 5\% \#\textasciitilde{}\textless{} \\"
    ) in latex


def test_exports_keep_the_interval_the_count_and_the_reason():
    table = Table("T", ["A", "B"], [[Cell(-0.031, -0.05, 0.01, 1200, unit="points"), Cell(note="no labels")]])
    assert "| -3.1 pts (-5.0 to +1.0, n = 1,200) | n/a<sup>1</sup> |" in table.to_markdown()
    assert re.search(
        r"\$-\$3.1 pts.*\$-\$5.0 to \+1.0.*n = 1,200.*n/a.*no labels", table.to_latex(), flags=re.DOTALL
    )


def test_a_ragged_table_is_refused():
    with pytest.raises(ra.InputError, match="Row 0 of the table 'T' has 1 entries for 2 columns"):
        Table("T", ["A", "B"], [["a"]])


def test_a_difference_needs_more_room_among_many_comparisons():
    cell = Cell(2.5, 2.5 - 1.96, 2.5 + 1.96)  # z = 2.5, so p = 0.012
    assert [cell.side(comparisons=count) for count in (1, 4, 5)] == [1, 1, 0]


@pytest.mark.parametrize("name", ["shifted", "screening", "several_labels", "several_sites", "many_targets"])
def test_one_screen_has_the_verdict_the_worst_requirement_and_the_worst_findings(request, name):
    result = request.getfixturevalue(name)
    lines = printed(result).splitlines()
    words = " ".join(" ".join(lines).split())
    assert len(lines) <= 30 and max(map(len, lines)) <= 80
    assert f"Verdict: {result.verdict.upper()}" in words
    assert any(check.text in words for check in result.checks if check.status == result.verdict)
    assert [finding.text in words for finding in result.findings[:3]] == [True] * len(result.findings[:3])


def test_a_crowded_screen_still_fits_and_keeps_its_cautions(five_seeds):
    summary, long = summary_of(five_seeds), "Some words. " * 50
    open_ = Item(tag="inconclusive", heading="a>=1", text="It is open.", why_open=long, caution="Mind this.")
    console = Console(width=80, file=io.StringIO())
    print_summary(dataclasses.replace(summary, subject=long, requirements=(open_, open_)), console)
    lines = console.file.getvalue().splitlines()
    assert len(lines) <= 30
    assert sum("Mind this." in line for line in lines) == 2


def test_the_details_have_every_check_finding_note_and_target(many_targets):
    words = " ".join(printed(many_targets, details=True).split())
    said = [each.text for each in (*many_targets.checks, *many_targets.findings)]
    assert all(text in words for text in (*said, *many_targets.notes, *many_targets.targets))


def test_findings_beside_means_of_seeds_say_which_seed_they_are_from(five_seeds, shifted):
    assert "from seed 0 alone" in " ".join(printed(five_seeds).split())
    assert "seed" not in printed(shifted)


def test_synthetic_data_is_marked_on_one_screen(study):
    assert "Synthetic data" in " ".join(printed(study).split())


@pytest.mark.parametrize(
    ("statuses", "findings", "said"),
    [
        ("", "", "No requirement was set, so nothing is passed or failed."),
        ("pass", "", "The model meets the requirement, even allowing for the luck of the sample."),
        (
            "pass pass",
            "serious",
            "The model meets both requirements as written, but read the serious finding.",
        ),
        ("fail fail", "", "The model does not meet either requirement."),
        (
            "fail inconclusive pass",
            "",
            "The model does not meet 1 of the 3 requirements. The data cannot settle 1 more.",
        ),
        (
            "inconclusive",
            "",
            "The data cannot show whether the model meets the requirement. That is not a pass.",
        ),
    ],
)
def test_the_verdict_in_words(statuses, findings, said):
    items = ([Item(tag=tag, text="") for tag in tags.split()] for tags in (statuses, findings))
    assert verdict_on(*items) == said


def test_an_open_verdict_over_sites_names_the_worst_site(several_sites):
    assert several_sites.verdict == "inconclusive"
    assert re.search(r"worst are 0\.\d+ \(.*?\) at south", " ".join(printed(several_sites).split()))


@pytest.mark.parametrize("unit", ["patient", "patients"])
def test_a_unit_gets_one_plural(drawn, unit):
    analysis = {"resamples": 100, "unit": unit, "prevalence": {"1": 0.02}}
    words = " ".join(printed(ra.validate({"a": drawn(200, 2)}, analysis=analysis)).split())
    assert "1,000 patients are" in words


def test_terminal_reads_no_name_as_markup_or_escape_code(hostile):
    shown = printed(hostile, width=400, details=True)
    assert "\x1b" not in shown
    assert r"[bold red]x[/] | *y* \x1b[2J" in shown


def found_of(counts):
    """Give the subgroups these counts of positives found and missed, and 20 negatives each."""
    cases = [
        (size, label, answer)
        for size, (found, missed) in counts.items()
        for label, answer in [(1, 1)] * found + [(1, 0)] * missed + [(0, 0)] * 20
    ]
    sizes, labels, answers = map(list, zip(*cases, strict=True))
    logits = [[0, 2 * answer - 1 + row / 1000] for row, answer in enumerate(answers)]
    return ra.Predictions(logits=logits, labels=labels, attributes={"size": sizes})


def test_the_subgroup_to_look_at_is_never_one_that_does_better_than_all():
    result = ra.validate(found_of({"large": (134, 10), "small": (21, 3)}))
    assert "size is small" in report.sections(result)["binary_subgroups"].sentence


@pytest.mark.parametrize(("rows_a_group", "unit"), [(1, "cases"), (2, "groups")])
def test_more_labels_are_asked_for_in_groups_only_where_there_are_groups(rows_a_group, unit):
    rows = found_of({"large": (40, 8)})
    rows = rows.replace(groups=[row // rows_a_group for row in range(len(rows))])
    assert f"more {unit}, picked" in printed(ra.validate(rows, require="accuracy>=0.85"), width=400)


def test_a_protocol_that_ran_the_model_is_told_to_repair_by_its_own_key():
    result = ra.validate(found_of({"large": (10, 40)}), require="accuracy>=0.85")
    assert "reliaudit repair" in printed(result, width=400)
    assert "repair: true" in printed(result.replace(provenance={**result.provenance, "jobs": []}), width=400)


@pytest.mark.parametrize(("weights", "left_out"), [(None, True), ([2, float("nan")] * 100, False)])
def test_a_pass_counts_as_left_out_only_the_cases_that_no_weight_stands_for(weights, left_out):
    logits = [[0, (1 + row / 200) * (1 if row % 4 < 2 else -1)] for row in range(200)]
    rows = ra.Predictions(logits=logits, labels=[1, None, 0, None] * 50, weights=weights)
    result = ra.validate(rows, require="accuracy>=0.8")
    assert result.verdict == "pass" and ("100 cases left out" in printed(result, width=400)) == left_out


def test_of_several_seeds_a_requirement_shows_the_worst(five_seeds):
    checks = [check for check in five_seeds.checks if check.status == five_seeds.verdict]
    assert min(checks, key=lambda check: check.value).text in " ".join(printed(five_seeds).split())


def test_a_pass_on_the_ranking_alone_says_so(several_labels, screening):
    said = [" ".join(printed(each).split()) for each in (several_labels, screening)]
    assert [each.verdict for each in (several_labels, screening)] == ["pass", "pass"]
    assert ["not for its answers" in each for each in said] == [True, False]


def test_a_policy_is_worded_with_the_names_that_the_user_chose(drawn):
    analysis = {"resamples": 100, "class_names": {"1": "melanoma"}}
    policy = {"operate": ["sensitivity>=0.8"], "gate": {"name": "certified", "confusions": {"1": ["0"]}}}
    result = ra.audit(drawn(800, 2), policy=policy, analysis=analysis)
    (certificate,) = [note for note in result.notes if "taken for" in note]
    assert "melanoma taken for class 0" in certificate and "for melanoma" in result.provenance["rule"]
    assert "certificate" in [remark.code for remark in result.remarks]
    assert "for class 1" in result.policy.describe_rule()
