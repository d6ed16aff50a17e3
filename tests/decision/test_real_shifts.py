import pytest

SKIN = ("skin_resnet18/dermoscopy.csv", "skin_resnet18/smartphone.csv")


@pytest.fixture(scope="module")
def skin(real):
    return real(*SKIN, ["accuracy>=0.8"], group="case", domain="clinic", partition="partition")


def said(result, kind):
    return " ".join(each.text for each in result.findings if (each.kind, each.dataset) == (kind, "target"))


def test_the_skin_shift_is_found_and_explained(skin, figure):
    assert skin.verdict == "fail" and skin.findings[0].kind == "accuracy_drop"
    assert "Most of the drop is not prevalence" in said(skin, "accuracy_drop")
    assert figure(skin, "target", "accuracy_at_target_prevalence").value == pytest.approx(0.765, abs=1e-3)
    assert "BCC is under-covered" in said(skin, "coverage")
    assert "missing sex" in said(skin, "missingness_leak")


def test_the_label_free_estimates_own_up_on_the_skin_shift(skin, figure):
    assert figure(skin, "target", "label_shift_p_value").value < 0.001
    assert "unreliable" in figure(skin, "target", "accuracy_estimate[atc]").note


def test_the_census_raises_no_serious_alarm(real):
    result = real("census/2015.csv", "census/2018.csv", ["accuracy>=0.8"], label="employed")
    assert result.verdict == "pass"
    assert "serious" not in {finding.severity for finding in result.findings}


@pytest.mark.parametrize("target", ["holdout", "extern"])
def test_a_very_small_study_is_called_too_few(real, target):
    result = real("melanoma_dkfz/val.csv", f"melanoma_dkfz/{target}.csv", ["accuracy>=0.8"])
    assert result.verdict != "pass" and "too few" in said(result, "too_few")
