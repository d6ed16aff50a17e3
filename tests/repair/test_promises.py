"""Quick versions of the simulations, with limits that allow for so few repeats."""

from scipy.stats import binom

from simulations import compare, repair


def most_by_chance(repeats, rate=0.05):
    return binom.ppf(0.99, repeats, rate) / repeats


def test_a_repair_rarely_passes_falsely_and_decides_clear_cases():
    table = repair.table(20, cases=["new device"]).set_index("requirement")
    assert table["false pass"].max() <= most_by_chance(20)
    assert table.loc["accuracy >= best +0.00", "retrain"] <= most_by_chance(20)
    assert table.loc["accuracy >= best +0.08", "retrain"] >= 0.9
    assert table.loc["accuracy >= best -0.08", "pass"] >= 0.6
    assert table["range holds"].min() >= 1 - most_by_chance(20)


def test_paired_intervals_hold_with_a_rare_class_and_correlated_rows():
    figures = compare.table(60, scenarios=["rare"]).set_index("figure")["rare"]
    assert figures.filter(like="coverage").min() >= 1 - most_by_chance(60)
    assert figures.filter(like="equal models").max() <= most_by_chance(60)
    assert figures["better model found"] >= 0.3
