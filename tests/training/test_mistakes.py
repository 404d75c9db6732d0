import numpy as np
import pytest

from geoship.hulls import Hulls
from geoship.models import read_yaml
from geoship.training import learner, train
from geoship.training.mistakes import find_mistakes
from geoship.training.pictures import Pictures
from geoship.training.recipe import Recipe, Source, Stage
from geoship.training.samples import FALSE_ALARMS_EACH, Sampler, Spot

ROCK = Hulls.of([52, 10, 8, 4, 0], score=0.9)


@pytest.fixture
def mistakes(data, recipe, monkeypatch):
    """Where a detector erred on the first chip, given what it makes of that chip's two ships."""

    def review(see, **source):
        settings = read_yaml(recipe(sources=(Source(**source),)), Recipe)
        pictures = Pictures(data, settings)
        del pictures.of_source[0][1:]
        ships = pictures.of_source[0][0].ships
        monkeypatch.setattr("geoship.training.mistakes.detect_image", lambda *_: see(ships))
        spots = find_mistakes(settings, pictures)[0]  # A recipe has a card, which is all that the search reads.
        places = {"ship": ships[:1], "barge": ships[1:], "rock": ROCK}
        return [name for spot in spots for name, at in places.items() if (spot.x, spot.y) == (at.x[0], at.y[0])]

    return review


def with_wakes(ships):
    return Hulls.of(np.column_stack([ships.centres, 2 * ships.length, 1.5 * ships.beam, ships.angle]))


def test_a_review_finds_misses_bad_fits_and_false_alarms(mistakes):
    assert mistakes(lambda ships: ships) == []
    assert mistakes(lambda ships: Hulls.join([ships[:1], ROCK])) == ["barge", "rock"]
    assert mistakes(with_wakes) == ["ship", "barge"]


def test_a_review_forgives_what_the_labels_cannot_show(mistakes):
    assert mistakes(with_wakes, exactness=0.1) == []
    assert mistakes(lambda ships: Hulls.join([ships, ROCK]), labelled_from_px=10) == []
    assert mistakes(lambda ships: Hulls.join([ships[:1], ROCK]), complete=False) == ["barge"]


@pytest.mark.parametrize(("spots", "share"), [(FALSE_ALARMS_EACH, 0.5), (FALSE_ALARMS_EACH // 5, 0.1)])
def test_crops_go_back_to_mistakes_but_do_not_dwell_on_a_few(data, recipe, spots, share):
    settings = read_yaml(recipe(reviewed=0.5), Recipe)
    sampler = Sampler(Pictures(data, settings), settings)
    sampler.mistakes = {0: [Spot(0, 2, 52, 10, 1, 8)] * spots}
    drawn = [sampler.draw(np.random.default_rng(seed)).crops[0].spot[:4] for seed in range(200)]
    assert drawn.count((0, 2, 52, 10)) / 200 == pytest.approx(share, abs=0.07)


def test_a_stage_that_asks_for_it_begins_with_a_review(data, recipe, tmp_path, monkeypatch):
    reviews = []
    monkeypatch.setattr(learner, "find_mistakes", lambda *given: reviews.append(find_mistakes(*given)) or reviews[-1])
    train(data, tmp_path / "run", model=recipe(then=(Stage(after=0.5, reviewed=0.5),)), epochs=2)
    (review,) = reviews
    assert len(review[0]) >= 8  # One step leaves every ship a miss.


@pytest.mark.parametrize("complete", [True, False])
def test_false_alarms_are_mined_only_where_the_labels_are_complete(data, recipe, tmp_path, monkeypatch, complete):
    monkeypatch.setattr(learner, "FALSE_ALARM", -1)
    mined = []
    monkeypatch.setattr(learner.Learner, "state", lambda self: mined.extend(self.batches.false_alarms) or {})
    monkeypatch.setattr(learner, "spots_at", lambda crops, x, y: [crops[0].spot])
    train(data, tmp_path / "run", model=recipe(sources=(Source(complete=complete),)), epochs=1)
    assert bool(mined) == complete
