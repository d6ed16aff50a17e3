"""Sampling weights, worklists, and files with several labels a case."""

import json

import numpy as np
import pandas as pd
import pytest

import reliaudit as ra
from reliaudit import io
from reliaudit.cli.stated import Columns

SCORES = "id,prob,weight\na,0.25,71\nb,0.75,80\nc,0.5,65\n"


def test_weights_come_from_the_column_that_is_named(cases, refusal):
    text = "label,prob,sample_weight\n0,0.25,2\n1,0.75,0.5\n,0.5,\n"
    np.testing.assert_array_equal(cases(text, weight="sample_weight").weights, [2, 0.5, np.nan])
    assert "--weight 'sample_weight'" in refusal(text)
    assert cases(text, weight=None).weights is None
    for value, words in (("0", "is 0"), ("-3", "is -3"), ("", "is missing"), ("x", "not a number")):
        message = refusal(text + f"1,0.5,{value}\n", weight="sample_weight")
        assert "line 5" in message and words in message


@pytest.mark.parametrize("options", [{}, {"weight": "weight"}])
def test_a_filled_in_worklist_brings_its_weights(cases, write, options):
    read = cases(
        SCORES,
        labels_file=write("id,weight,dx,notes\nc,4,1,\na,2.5,0,hard\n", "list.csv"),
        label="dx",
        **options,
    )
    np.testing.assert_array_equal(read.weights, [2.5, np.nan, 4])
    assert read.labels.tolist() == [0, -1, 1]


def test_a_worklist_of_guarded_ids_or_of_positions(cases, write):
    guarded = cases("id,prob\n-x,0.5\nb,0.25\n", labels_file=write("id,weight,label\n'-x,2,1\n", "list.csv"))
    assert guarded.labels.tolist() == [1, -1]
    read = cases(
        "label,prob\n0,0.5\nNA,0.75\n1,0.5\n",
        labels_file=write("id,weight,label\n2,4,0\n0,2,1\n", "list.csv"),
    )
    assert read.labels.tolist() == [1, -1, 0] and read.weights[2] == 4


def test_a_worklists_faults_and_gaps(cases, refusal, write):
    assert "list.csv, line 3" in refusal(
        SCORES, labels_file=write("id,weight,label\nc,4,1\na,0,0\n", "list.csv")
    )
    assert "list.csv, line 2" in refusal(
        SCORES, labels_file=write("id,weight,label\nc,,1\na,1,0\n", "list.csv")
    )
    assert cases(SCORES, labels_file=write("id;weight;label\na;1.250,5;0\n", "list.csv")).weights[0] == 1250.5
    unfilled = cases(SCORES, labels_file=write("id,weight,truth\nc,4,1\na,2,\n", "list.csv"))
    assert "1 row with a weight but no label" in unfilled.notes[-1]


def test_a_body_weight_is_neither_used_nor_ignored_in_silence(cases, refusal, write):
    truth = write("id,weight,height,label\na,71,1.8,0\nb,80,1.7,1\nc,65,1.6,1\n", "truth.csv")
    assert "--weight 'weight'" in refusal(SCORES, labels_file=truth)
    assert not cases(SCORES, labels_file=truth, by="weight").notes


def test_classes_may_differ_until_they_are_merged(write):
    path, like = write("prob_b,prob_m1,prob_m2\n0.5,0.25,0.25\n"), ["b", "m"]
    merges = {"m": ["m1", "m2"]}
    assert io.read(path, like=like, merge=merges).predictions.merged(merges).scores.tolist() == [[0.5, 0.5]]
    with pytest.raises(ra.InputError, match="--merge"):
        io.read(path, like=like)


def test_a_time_is_kept_as_text(write):
    reading = io.read(write("When,prob\n01/02/2024,0.5\n20240203,0.25\n"), keep=["when"])
    assert reading.kept["when"].tolist() == ["01/02/2024", "20240203"] and not reading.predictions.attributes


PROBS = {"prob_mass": [0.9, 0.2, 0.1, 0.6], "prob_pleural mass": [0.8, 0.7, 0.3, 0.5]}
TRUTHS = {
    "columns": {"label_pleural_mass": [1, 1, 0, None], "label_mass": [1, 0, 0, "NA"]},
    "bare columns": {"Mass": [True, False, False, None], "Pleural Mass": ["yes", "yes", "no", None]},
    "cells": {"label": ["\uff4dass|Pleural_Mass.", "pleural mass", "No Finding", None]},
    "names": {"labels": [["mass", "pleural mass"], ["pleural mass"], [], None]},
    "numbers": {"labels": [[0, 1], [1], [], None]},
    "lists": {"labels": [[1, 1], [0, 1], [0, 0], None]},
}
EXPECTED = {"mass": [1, 0, 0, -1], "pleural mass": [1, 1, 0, -1]}


@pytest.mark.parametrize("place", ["a.csv", "a.jsonl", "second file"])
@pytest.mark.parametrize("truth", TRUTHS.values(), ids=TRUTHS)
def test_the_truth_of_several_labels(write, truth, place):
    own, options = pd.DataFrame({"id": list("abcd"), **PROBS}), {}
    labels = pd.DataFrame({"id": list("abcd"), **truth}, dtype=object)
    if place == "second file":
        options["labels_file"] = write(labels[::-1].to_csv(index=False), "truth.csv")
    else:
        own = own.merge(labels)
    text = (
        "\n".join(map(json.dumps, own.to_dict("records"))) if place == "a.jsonl" else own.to_csv(index=False)
    )
    tasks = io.read_multilabel(write(text, place), **options)
    assert {name: task.labels.tolist() for name, task in tasks.items()} == EXPECTED
    assert tasks["pleural mass"].probabilities[:, 1].tolist() == PROBS["prob_pleural mass"]


def test_an_empty_cell_is_unknown_for_its_label_alone(write):
    text = "y_a,y_b,logit_a,logit_b\n1,,2.5,1\n0,1,-1,0.5\n"
    tasks = io.read_multilabel(write(text))
    assert (tasks["a"].labels.tolist(), tasks["b"].labels.tolist()) == ([1, 0], [-1, 1])
    with pytest.raises(ra.InputError, match=r"line 4: the label 'b' is '-1'"):
        io.read_multilabel(write(text + "0,-1,1,1\n"))


def test_a_target_has_the_sources_labels_in_any_order(write):
    files = [write("prob_a,prob_b\n0.5,0.75\n", "a.csv"), write("prob_B,prob_a\n0.5,0.75\n", "b.csv")]
    _, target = Columns().replace(multilabel=True).read(files, show=False)
    assert [(name, task.scores[0, 1]) for name, task in target.by_label.items()] == [("a", 0.75), ("b", 0.5)]
    with pytest.raises(ra.InputError, match="not --multilabel"):
        Columns().replace(multilabel=True).read(files, reader=io.read, show=False)


def test_without_the_flag_the_message_names_it(cases, refusal):
    for text in (
        "y_a,y_b,logit_a,logit_b\n1,1,2.5,1\n",
        "prob_a,prob_b\n0.9,0.8\n",
        "score_a,score_b\n0.9,0.8\n",
    ):
        assert "--multilabel" in refusal(text)
    assert "--multilabel" in refusal("label,logit_a,logit_b\na|b,2.5,1\na,1,-1\n")


def test_chest_x_rays_give_their_published_aurocs(shared):
    from sklearn.metrics import roc_auc_score

    folder = shared / "predictions" / "cxr_nih14"
    tasks = io.read_multilabel(folder / "predictions.csv", group="patient")
    published = pd.read_csv(folder / "expected.csv", index_col="label")["published_auroc"]
    found = {name: roc_auc_score(task.labels, task.scores[:, 1]) for name, task in tasks.items()}
    assert found == pytest.approx(published[list(found)].to_dict(), abs=2e-6) and len(found) == 14
