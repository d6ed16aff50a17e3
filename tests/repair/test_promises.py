"""Quick versions of the simulations, with limits that allow for so few repeats."""

from scipy.stats import binom

from simulations import compare, repair


def most_by_chance(repeats, rate=0.05):
    return binom.ppf(0.99, repeats, rate) / repeats


def test_a_long_ladder_of_unrelated_fixes_rarely_passes_falsely():
    shares = repair.unrelated_fixes(400).mean()
    assert shares["false pass"] <= most_by_chance(400) < 0.1
    assert shares["uncorrected"] > 0.2


def test_the_real_ladder_rarely_passes_falsely():
    case = repair.AT_RISK["new device, 80 patients, at the limit"]
    assert repair.false_passes(case, 200)["false pass"].mean() <= 0.05


def test_a_repair_decides_clear_cases():
    within, beyond = (repair.advice_given(case, 10).mean() for case in repair.CLEAR.values())
    assert within["pass"] >= 0.6 and within["retrain"] == 0
    assert beyond["retrain"] >= 0.9 and beyond["pass"] == 0


def test_paired_intervals_hold_with_a_rare_class_and_correlated_rows():
    figures = compare.simulate("rare", 60, population=30_000)
    covered = [share for (_, measure), share in figures.items() if measure == "covered"]
    assert min(covered) >= 1 - most_by_chance(60)
    assert figures["equal models", "one called better"] <= most_by_chance(60)
    assert figures["equal models", "any other claim"] <= most_by_chance(60)
    assert figures["unequal models", "better one found"] >= 0.3
