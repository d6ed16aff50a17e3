"""The words and measures that a report explains, for a reader who has not seen the manual."""

from reliaudit.formatting import joined, sentences
from reliaudit.report.layout import Layout
from reliaudit.report.view import View
from reliaudit.selector import Selector


def terms_for(layout: Layout) -> dict[str, str]:
    """Explain the words that this kind of result uses."""
    view, record = layout.view, layout.view.record
    yes_or_no = bool(view.positive) or layout.yes_or_no
    parts = record.provenance.get("components", {})
    used = {
        "Dataset": f"A file of cases. Here {joined(view.datasets)} "
        f"{'are the names of datasets' if view.datasets[1:] else 'is the name of the dataset'}.",
        **layout.terms,
        "Outside the classes": "A case whose label is none of the model's classes. Any answer to it is wrong."
        * bool(view.with_outside),
        "Group": "Cases that belong together, such as one patient's images. The intervals allow for that."
        * (view.unit_to_label == "group"),
        "Site, domain": sentences(
            "The clinic, device or other place that a case comes from.",
            "Your data also have a column called 'site'. A finding that says 'where site is' means that "
            "column." * ("site" in view.slices),
        )
        * bool(view.keys("sites")),
        "Threshold": "The model gives each case a score, which is usually a probability, and flags the case "
        "as positive if that score reaches the threshold." * bool(view.thresholds),
        "Policy": "What was fitted around the model, without retraining it. Its parts are explained next."
        * view.has_policy,
        "Calibrator": "It adjusts the model's probabilities to match how often the model is right. A raw "
        "figure is that of the model without its policy." * ("calibrator" in parts),
        "Shortlist": "The classes that stay plausible for a case. It is also called the conformal set."
        * ("conformal" in parts),
        "Gate": "It accepts the answers that are least likely to be wrong, so that they are used with no "
        "person looking, and leaves the rest to a person." * view.has_policy,
        "AUROC": "The chance that a positive case gets a higher score than a negative one. Guessing gives "
        "0.5, and 1 is perfect. It says nothing of the answers at any one threshold." * yes_or_no,
        "Net benefit": "The cases found, less the false alarms, as a share of all cases. The threshold sets "
        "what a false alarm weighs: at 0.1, nine of them cancel one case found." * yes_or_no,
        "Seed, run": "The test was repeated with other random choices, such as how the cases were split. "
        "Each repeat is a run, and a number called its seed names it." * bool(view.seeds[1:]),
        "Repair": "Tuning the model's probabilities or thresholds on labelled new cases. It does not retrain "
        "the model, and cannot teach it a new class." * (bool(record.repairs) or record.verdict == "fail"),
        "Held out": "Cases that were kept out of the repair, so that they can test it."
        * bool(record.repairs),
    }
    return {term: meaning for term, meaning in used.items() if meaning}


def measures_in(view: View) -> dict[str, str]:
    """Explain each measure for which higher, or lower, is better."""
    described = map(view.describe, {Selector.parse(name).metric for name in view.metrics})
    return {
        each.label: f"{each.meaning.replace('`', '')} {each.better.capitalize()} is better."
        if "is better" not in each.meaning
        else each.meaning.replace("`", "")
        for each in sorted(described, key=lambda each: (each.label.casefold(), each.meaning))
        if each.better and each.meaning
    }
