import json
import math
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from labelled import YAML, put, refused, yolo_set

from geoship.cards import Architecture, Card
from geoship.datasets import Sample, read_image
from geoship.evaluation import models
from geoship.evaluation.chips import Boxes, match_boxes, score_chips
from geoship.evaluation.plots import confusion, worst
from geoship.hulls import Hulls

A, B, ELSEWHERE = [0, 0, 20, 20], [100, 100, 200, 200], [500, 500, 520, 520]


def sample(boxes, label=0):
    return Sample(Path("never-opened.png"), 1000, 1000, Hulls.from_envelopes(boxes, label=label))


def test_scores_worked_by_hand():
    # A hit, a false alarm, and a hit at IoU 0.72. Precision is 1 up to half the recall and 2/3 beyond.
    found = Hulls.from_envelopes([A, ELSEWHERE, [100, 100, 200, 172]], [0.9, 0.8, 0.7])
    scores = score_chips([sample([A, B])], [found], ["ship"])
    both, first_only = (51 + 50 * 2 / 3) / 101, 51 / 101
    assert (scores.ap50, scores.ap50_95) == pytest.approx((both, (both + first_only) / 2))
    assert (scores.precision, scores.recall, scores.f1, scores.best_score) == pytest.approx((2 / 3, 1, 0.8, 0.7))
    tiny, *middle, large = scores.by_size.values()
    assert (tiny.labels, tiny.precision, tiny.ap50, large.labels, large.precision) == pytest.approx((1, 0.5, 1, 1, 1))
    assert all(math.isnan(each.ap50) for each in middle)


def test_there_is_no_cap_on_detections():
    boxes = [[x, y, x + 10, y + 10] for x in range(0, 1000, 25) for y in range(0, 1000, 25)]
    scores = score_chips([sample(boxes)], [Hulls.from_envelopes(boxes, 0.5)], ["ship"])
    assert (scores.labels, scores.recall, scores.ap50_95) == pytest.approx((1600, 1, 1))


def test_doubles_other_images_and_tied_scores_count_against():
    found = [Hulls.from_envelopes([A, A], 0.5), Hulls.from_envelopes([A], 0.5)]
    assert score_chips([sample([A]), sample([])], found, ["ship"]).precision == pytest.approx(1 / 3)


def test_an_oriented_hull_is_scored_by_its_envelope():
    found = Hulls.of([[150, 150, 100 * 2**0.5 - 10, 10, math.pi / 4]])
    assert score_chips([sample([B])], [found], ["ship"]).ap50_95 == pytest.approx(1)


def test_no_detections_and_no_labels():
    nothing = score_chips([sample([A])], [Hulls.of()], ["ship"])
    assert (nothing.recall, nothing.f1, nothing.ap50) == (0, 0, 0)
    assert math.isnan(score_chips([sample([])], [Hulls.from_envelopes([A])], ["ship"]).ap50)


def test_classes_their_confusion_and_the_worst_mistakes():
    samples = [sample([A, B, [700, 700, 900, 900]], [0, 1, 1])]
    predictions = [Hulls.from_envelopes([A, ELSEWHERE, B, [300, 0, 310, 9]], [0.9, 0.6, 0.8, 0.1], [0, 1, 0, 0])]
    scores = score_chips(samples, predictions, ["cargo", "tug"])
    assert [scores.ap50, *(each.ap50 for each in scores.by_class.values())] == pytest.approx([0.5, 1, 0])
    truth, found = Boxes.of(samples, [samples[0].hulls]), Boxes.of(samples, predictions)
    assert confusion(truth, found, 2, 0.5).tolist() == [[1, 0, 0], [1, 0, 1], [0, 1, 0]]
    assert [each.tolist() for each in worst(truth, found, match_boxes(truth, found), 0.5)] == [[2, 1], [2, 1]]


@pytest.fixture
def model(monkeypatch):
    """Stands in for a network: it finds the ship of `yolo_set`, and a faint false alarm."""

    class Detector:
        card = Card(name="fixed", architecture=Architecture())

        def __call__(self, tiles, min_score):
            hulls = Hulls.from_envelopes([[24, 18, 36, 22], [-4, 0, 6, 8]], [0.8, 0.002], len(self.card.classes) - 1)
            return [hulls[hulls.score >= min_score]]

    monkeypatch.setattr(models, "load_model", lambda name: SimpleNamespace(card=Detector.card))
    monkeypatch.setattr(models, "load_detector", lambda *_: Detector())
    return Detector


def test_the_command_scores_saves_and_draws(run, model, tmp_path):
    data = yolo_set(tmp_path / "set", 1, 2)
    put(tmp_path / "set/labels/val/val1.txt", "0 0.8 0.8 0.1 0.1")
    result = run("evaluate", data, "--json", "--predictions", tmp_path / "p.json", "--plots", tmp_path / "plots")
    scores = json.loads(result.out)
    assert (scores["images"], scores["precision"], scores["recall"]) == (2, 0.5, 0.5)
    assert scores["by_size"]["0 to 0.0008"]["ap50"] is None
    assert json.loads((tmp_path / "p.json").read_text())[:2] == [
        {"image_id": "val0", "category_id": 0, "bbox": [24, 18, 12, 4], "score": 0.8},
        {"image_id": "val0", "category_id": 0, "bbox": [0, 0, 6, 8], "score": 0.002},
    ]
    pictures = {path.stem: np.ptp(read_image(path)) > 0 for path in (tmp_path / "plots").iterdir()}
    assert pictures == dict.fromkeys(["pr_curve", "f1_curve", "confusion_matrix", "worst"], True)
    assert run("evaluate", data, "--split", "train").out.splitlines()[1].split() == ["all", "1", *["1.000"] * 5]


@pytest.mark.parametrize(
    ("known", "names", "ap50"),
    [(("cargo", "tug"), "[Tug, cargo]", 1), (("cargo", "tug"), "[cargo, tug]", 0), (("ship",), "[cargo, tug]", 1)],
)
def test_classes_are_paired_by_name(run, model, tmp_path, known, names, ap50):
    model.card = Card(name="fixed", architecture=Architecture(), classes=known)
    data = put(yolo_set(tmp_path, 1, 1), YAML.replace("[ship]", names))
    assert json.loads(run("evaluate", data, "--json").out)["ap50"] == pytest.approx(ap50)


def test_bad_usage_is_one_line(run, model, tmp_path):
    data = yolo_set(tmp_path, 1, 1)
    assert refused(run("evaluate", data, "--split", "test"), "no test images", "--split train")
    assert refused(run("evaluate", data, "--predictions", data), ".json")
    assert refused(run("evaluate", data, "--plots", data / "plots"), "cannot be written")
    assert refused(run("evaluate", data, "--ignore-under", 60), "--ignore-under", "--truth")
    assert refused(run("evaluate", "ships.gpkg"), "--truth")
    assert refused(run("evaluate", "ships.gpkg", "--truth", "a.geojson", "--model", "x"), "--model")
