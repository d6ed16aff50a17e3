import io

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

import reliaudit as ra
from reliaudit import report
from reliaudit.report import plots
from reliaudit.report.plots import lettering


def texts(figure):
    return [text for text in figure.findobj(lettering.Label) if text.get_text()]


def markers(figure):
    return [line for line in figure.axes[0].lines if line.get_marker() not in ("", "None")]


def test_a_forest_draws_the_tables_values_and_intervals(many_targets, figure):
    drawn = plots.by_class(many_targets, "sensitivity", datasets=["site 3"])
    rows = [figure(many_targets, "site 3", "sensitivity", class_=class_) for class_ in "01"]
    strokes, points = drawn.axes[0].lines[-2:]
    assert list(points.get_xdata()) == [row["value"] for row in rows]
    assert np.reshape(strokes.get_xdata(), (2, 3))[:, :2].tolist() == [
        [row["low"], row["high"]] for row in rows
    ]
    assert any(str(rows[0]["n"]) in text.get_text() for text in texts(drawn))


def test_reliability_agrees_with_scikit_learn(audit, drawn):
    from sklearn.calibration import calibration_curve

    target = drawn(500, seed=1)
    raw, _ = markers(plots.reliability(audit(drawn(), {"new": target}), "new"))
    right, confidence = target.predicted == target.labels, target.probabilities.max(axis=1)
    accuracy, stated = calibration_curve(right, confidence, n_bins=15)
    np.testing.assert_allclose(raw.get_xydata(), np.c_[stated, accuracy])


def test_datasets_in_one_plot_differ_in_shape_as_well_as_colour(many_targets):
    series = markers(plots.metrics(many_targets, datasets=["source", "site 6", "site 7", "site 8"]))
    assert len({line.get_marker() for line in series}) == len({line.get_color() for line in series}) == 4


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("name", ["study", "hostile"])
def test_no_text_leaves_its_figure(request, name):
    for section in report.sections(request.getfixturevalue(name)).values():
        for key, figure in section.figures.items():
            renderer, room = FigureCanvasAgg(figure).get_renderer(), figure.bbox.padded(3)
            for text in texts(figure):
                box = text.get_window_extent(renderer)
                assert room.contains(*box.min) and room.contains(*box.max), (key, text.get_text())


@pytest.mark.parametrize("place", [{}, {"ha": "right", "va": "center"}, {"ha": "center", "rotation": 90}])
def test_a_label_lands_where_matplotlib_would_put_it(place):
    def ink(add):
        figure = Figure(figsize=(2, 2), dpi=200)
        add(figure)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        return np.argwhere(np.asarray(canvas.buffer_rgba())[..., 0] < 128).mean(axis=0)

    look = place | lettering.TEXT
    ours = ink(lambda figure: lettering.write(figure, 0.5, 0.5, "Macro 81.2%", **look))
    theirs = ink(
        lambda figure: figure.add_artist(Text(0.5, 0.5, "Macro 81.2%", rotation_mode="anchor", **look))
    )
    np.testing.assert_allclose(ours, theirs, atol=3.5)  # pixels of 1/200 inch


def test_a_plot_shows_itself_in_a_notebook(plain):
    png, _ = plots.coverage(plain)._repr_png_()
    assert Image.open(io.BytesIO(png)).width == 720


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda result: plots.reliability(result, "sourse"), "Did you mean 'source'"),
        (lambda result: plots.by_class(result, "sensitivty"), "Did you mean 'sensitivity'"),
        (lambda result: plots.subgroups(result, attribute="sex"), "Unknown attribute 'sex'"),
        (lambda result: plots.repair(result, "source"), "no repair"),
        (lambda result: plots.gallery(result), "no gallery case"),
        (lambda result: plots.methods(result), "several methods"),
        (lambda result: plots.ablations(result), "nothing to draw"),
        (lambda result: plots.ood_roc(result, "source"), "nothing to draw"),
        (lambda result: plots.by_class(result, "nll"), "nothing to draw"),
        (lambda result: plots.confusion(result, "source", stage="calibrate"), "Did you mean 'calibrated'"),
    ],
)
def test_asking_for_what_is_not_there_is_an_error(plain, draw, message):
    with pytest.raises(ra.InputError, match=message):
        draw(plain)
