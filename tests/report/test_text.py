import io
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rich.console import Console

import reliaudit as ra
from reliaudit import report
from reliaudit.report import Cell, Table


def printed(result, width=80):
    console = Console(file=io.StringIO(), width=width)
    report.print_result(result, console)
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


def test_terminal_gives_the_verdict_findings_and_figures_in_80_columns(study):
    shown, accuracy = printed(study), report.View(study).get("phone", "accuracy")
    words = " ".join(shown.split())
    assert max(map(len, shown.splitlines())) <= 80
    assert words.index("Verdict: FAIL") < words.index(study.findings[0].text) < words.index("Across seeds")
    assert accuracy.text in shown and accuracy.interval in shown
    assert study.repairs[0].recommendation in words
    assert "Synthetic data" in shown


def test_terminal_shows_all_of_ten_targets(many_targets):
    headings = " ".join(line for line in printed(many_targets).splitlines() if line.startswith("Measure"))
    assert all(name in headings for name in many_targets.targets)


def test_terminal_reads_no_name_as_markup_or_escape_code(hostile):
    shown = printed(hostile, width=400)
    assert "\x1b" not in shown
    assert r"[bold red]x[/] | *y* \x1b[2J" in shown
