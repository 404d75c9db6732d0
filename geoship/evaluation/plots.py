"""Pictures of a model's results on chips: curves, a confusion matrix and its worst mistakes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from numpy.typing import NDArray

from geoship.datasets import Sample, read_image
from geoship.evaluation.chips import Boxes, ChipScores, match_boxes, sweep
from geoship.evaluation.matching import UNMATCHED, Indices
from geoship.hulls import Floats, Hulls

# Class and file names are plain text, whatever dollar signs they hold.
STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "savefig.dpi": 130}
TRUE_COLOUR, FOUND_COLOUR = "#ffd21f", "#ff3ea5"
SHEET_ROWS, SHEET_COLUMNS = 2, 8
MOST_CURVES = 10


def write_plots(
    folder: Path, samples: Sequence[Sample], predictions: Sequence[Hulls], names: Sequence[str], scores: ChipScores
) -> None:
    truth, found = Boxes.of(samples, [sample.hulls for sample in samples]), Boxes.of(samples, predictions)
    partners = match_boxes(truth, found)
    with rc_context(STYLE):
        for name, figure in zip(("pr", "f1"), _curves(truth, found, partners, names, scores), strict=True):
            figure.savefig(folder / f"{name}_curve.png")
        matrix = confusion(truth, found, len(names), scores.best_score)
        _matrix(matrix, names, scores.best_score).savefig(folder / "confusion_matrix.png")
        misses, alarms = worst(truth, found, partners, scores.best_score)
        _sheet(samples, predictions, [(truth, misses), (found, alarms)], scores.best_score).savefig(
            folder / "worst.png"
        )


def confusion(truth: Boxes, found: Boxes, classes: int, min_score: float) -> NDArray[np.intp]:
    """Counts of true class x found class. The last of each is the background."""
    kept = found.score >= min_score
    partners = match_boxes(truth, found, any_class=True)[kept]
    matrix = np.zeros((classes + 1, classes + 1), np.intp)
    np.add.at(matrix, (np.append(truth.label, classes)[partners], found.label[kept]), 1)
    np.add.at(matrix[:, classes], np.delete(truth.label, partners[partners != UNMATCHED]), 1)
    return matrix


def worst(truth: Boxes, found: Boxes, partners: Indices, min_score: float) -> tuple[Indices, Indices]:
    """The missed labels, largest first, and the false alarms, most confident first."""
    kept = found.score >= min_score
    misses = np.setdiff1d(np.arange(len(truth.label)), partners[kept])
    alarms = np.flatnonzero(kept & (partners == UNMATCHED))
    return misses[np.argsort(-truth.area[misses])], alarms[np.argsort(-found.score[alarms])]


def _curves(truth: Boxes, found: Boxes, partners: Indices, names: Sequence[str], scores: ChipScores) -> list[Figure]:
    figures = [Figure((6, 4.5), layout="constrained") for _ in range(2)]
    pr, f1 = (figure.subplots() for figure in figures)
    lines: list[Any] = [("all", np.ones(len(partners), bool), scores, {"color": "#12304f", "linewidth": 2.2})]
    if len(names) > 1:
        commonest = sorted(names, key=lambda name: -scores.by_class[name].labels)[:MOST_CURVES]
        lines += [(n, found.label == names.index(n), scores.by_class[n], {"linewidth": 1.1}) for n in commonest]
    for name, which, its, style in lines:
        thresholds, precisions, recalls, f1s = sweep(found.score[which], partners[which] != UNMATCHED, its.labels)
        pr.plot(recalls, precisions, label=f"{name}: AP50 {its.ap50:.3f}", **style)
        f1.plot(thresholds, f1s, label=f"{name}: F1 {its.f1:.3f}", **style)
    f1.axvline(scores.best_score, color="grey", linestyle=":", label=f"best at {scores.best_score:.3f}")
    for axes, x, y in ((pr, "Recall", "Precision"), (f1, "Score threshold", "F1")):
        axes.set(xlabel=x, ylabel=y, xlim=(0, 1), ylim=(0, 1.02), title=f"{y} at IoU 0.5, on {scores.images} images")
        axes.grid(alpha=0.25)
        axes.legend(loc="lower left" if axes is pr else "lower center")
    return figures


def _matrix(matrix: NDArray[np.intp], names: Sequence[str], min_score: float) -> Figure:
    side = min(4 + 0.4 * len(matrix), 30)
    figure = Figure((side, side), layout="constrained")
    axes, shown = figure.subplots(), [*names, "background"]
    axes.imshow(matrix, cmap="Blues")
    axes.set_xticks(range(len(shown)), shown, rotation=30, ha="right")
    axes.set_yticks(range(len(shown)), shown)
    axes.set(xlabel="Found", ylabel="True", title=f"At IoU 0.5 and a score of {min_score:.3f}")
    for row, column in np.argwhere(matrix):
        colour = "white" if matrix[row, column] > matrix.max() / 2 else "black"
        axes.text(column, row, str(matrix[row, column]), ha="center", va="center", color=colour)
    return figure


def _sheet(
    samples: Sequence[Sample], predictions: Sequence[Hulls], mistakes: list[tuple[Boxes, Indices]], min_score: float
) -> Figure:
    figure = Figure((1.6 * SHEET_COLUMNS, 3.9 * SHEET_ROWS), layout="constrained")
    figure.supxlabel("Labels are yellow and detections pink.", fontsize=10)
    titles = ("The largest of {} misses", "The most confident of {} false alarms")
    halves = figure.add_gridspec(2)
    for half, (title, (boxes, chosen)) in enumerate(zip(titles, mistakes, strict=True)):
        part = figure.add_subfigure(halves[half])
        part.suptitle(title.format(len(chosen)), x=0.005, ha="left")
        cells = part.subplots(SHEET_ROWS, SHEET_COLUMNS).ravel()
        for axes in cells:
            axes.set_axis_off()
        for axes, index in zip(cells, chosen, strict=False):
            sample, hulls = samples[boxes.image[index]], predictions[boxes.image[index]]
            _close_up(axes, sample, hulls[hulls.score >= min_score], boxes.box[index])
            score = f" {boxes.score[index]:.2f}" if half else ""
            axes.set_title(f"{sample.path.stem[-20:]}{score}", fontsize=7)
    return figure


def _close_up(axes: Any, sample: Sample, found: Hulls, box: Floats) -> None:
    centre, reach = box[:2] + box[2:] / 2, box[2:].max(initial=24)
    (left, top), (right, bottom) = (centre - reach).astype(int).clip(0), np.ceil(centre + reach).astype(int)
    pixels = read_image(sample.path)[top:bottom, left:right].copy()
    axes.imshow(pixels, extent=(left, left + pixels.shape[1], top + pixels.shape[0], top))
    for hulls, colour in ((sample.hulls, TRUE_COLOUR), (found, FOUND_COLOUR)):
        for corners in hulls[np.hypot(*(hulls.centres - centre).T) < 3 * reach].corners():
            axes.add_patch(Polygon(corners, fill=False, edgecolor=colour, linewidth=0.9))
    axes.set(xlim=(centre[0] - reach, centre[0] + reach), ylim=(centre[1] + reach, centre[1] - reach))
