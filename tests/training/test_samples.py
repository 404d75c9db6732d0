import cv2
import numpy as np
import pytest

from geoship.errors import GeoshipError
from geoship.hulls import Hulls
from geoship.models import read_yaml
from geoship.training import samples
from geoship.training.anchors import fit_anchors
from geoship.training.pictures import Pictures
from geoship.training.recipe import Augment, Marks, Recipe, Source
from geoship.training.samples import Sampler, spots_at


def sampler(data, recipe, mosaic, zoom, tiled=0):
    augment = Augment(mosaic=mosaic, tiled=tiled, hue=0, saturation=0, tone=0, fog=0, wear=0)
    settings = read_yaml(recipe(augment=augment, size=192, sources=(Source(zoom=zoom),)), Recipe)
    return Sampler(Pictures(data, settings), settings)


@pytest.mark.parametrize("zoom", [(0.4, 0.55), (0.8, 1.6)])
@pytest.mark.parametrize(("mosaic", "crops", "tiled"), [((0, 0), 1, 0), ((1, 0), 4, 0), ((0, 1), 9, 0), ((0, 0), 1, 1)])
def test_labels_follow_their_ships_through_every_flip_turn_and_zoom(data, recipe, mosaic, crops, tiled, zoom):
    source, errors = sampler(data, recipe, mosaic, zoom, tiled), []
    for seed in range(12):
        sample = source.draw(np.random.default_rng(seed))
        assert len(sample.crops) == crops
        bright = (sample.pixels[..., 0] > 130).astype(np.uint8)
        blobs = cv2.connectedComponents(bright)[1]
        for x, y, length, _, angle, *_ in sample.ships:
            rows, columns = np.nonzero(blobs == blobs[int(y), int(x)])
            assert bright[int(y), int(x)]
            seen = Hulls.from_outlines([np.column_stack([columns, rows])])
            errors.append(
                [
                    columns.mean() + 0.5 - x,
                    rows.mean() + 0.5 - y,
                    np.sin(seen.angle[0] - angle),
                    seen.length[0] / length - 1,
                ]
            )
    assert (np.median(np.abs(errors), axis=0) < (0.25, 0.25, 0.1, 0.15)).all()


def test_no_mirror_image_of_a_ship_is_taught_as_background(data, recipe):
    for seed in range(8):
        sample = sampler(data, recipe, (0, 0), (0.5, 1), tiled=1).draw(np.random.default_rng(seed))
        known = cv2.resize(np.isinf(sample.unlabelled).astype(np.uint8), (192, 192), interpolation=cv2.INTER_NEAREST)
        cv2.fillPoly(known, Hulls.of(sample.ships[:, :5]).corners().astype(np.int32), 1)
        assert len(sample.ships) > 4 and sample.pixels.any(axis=2).all()
        assert cv2.dilate(known, np.ones((5, 5), np.uint8))[sample.pixels[..., 0] > 130].all()


@pytest.mark.parametrize("tiled", [0, 1])
def test_a_false_alarm_is_traced_back_to_its_picture(data, recipe, tiled):
    source = sampler(data, recipe, (0, 0), (0.8, 1.6), tiled)
    sample = source.draw(np.random.default_rng(0))
    spots = [spot for x, y, *_ in sample.ships for spot in spots_at(sample.crops, x, y)]
    assert len(spots) > 4 * tiled
    for spot in spots:
        ships = source.pictures.of_source[spot.source][spot.picture].ships
        assert np.hypot(ships.x - spot.x, ships.y - spot.y).min() < 1e-6


@pytest.mark.parametrize(("flips", "ways"), [(True, {-1, 1}), (False, {1})])
def test_without_turns_and_flips_a_picture_stays_as_it_lies(data, recipe, flips, ways):
    settings = read_yaml(recipe(augment=Augment(rotation_deg=0, turns=False, flips=flips)), Recipe)
    source = Sampler(Pictures(data, settings), settings)
    signs = np.sign([crop.matrix for seed in range(4) for crop in source.draw(np.random.default_rng(seed)).crops])
    assert set(signs[:, 0, 0]) == ways and set(signs[:, 1, 1]) == {1}


def test_the_network_is_shown_what_coarser_passes_see(data, recipe, monkeypatch):
    monkeypatch.setattr(samples, "SMALLEST_PICTURE_PX", 1)
    source = sampler(data, recipe, (0, 0), (0.5, 0.5), tiled=1)
    drawn = [source.draw(np.random.default_rng(seed)) for seed in range(60)]
    tiny = [sample for sample in drawn if sample.crops[0].spot.zoom < 0.12]
    assert tiny and len(tiny) < 10
    for sample in tiny:
        assert not len(sample.ships) and (sample.unlabelled == 2 * samples.SHORTEST_PX).all()


@pytest.mark.parametrize(("share", "zooms"), [(1, (0.5, 2)), (0.5, (0.71, 1.41)), (0, (1, 1))])
def test_a_stage_can_narrow_the_zooms_about_their_middle(data, recipe, share, zooms):
    sources = (Source(zoom=(0.5, 2), on_ship=1),)
    settings = read_yaml(recipe(augment=Augment(mosaic=(0, 0), zooms=share), sources=sources), Recipe)
    source = Sampler(Pictures(data, settings), settings)
    drawn = [source.draw(np.random.default_rng(seed)).crops[0].spot.zoom for seed in range(100)]
    assert (min(drawn), max(drawn)) == pytest.approx(zooms, rel=0.05)


def test_anchors_find_the_sizes_that_are_there():
    true = np.array([[6, 9], [30, 12], [50, 90]])
    sizes = np.repeat(true, 40, axis=0) * np.random.default_rng(0).uniform(0.9, 1.1, (120, 2))
    assert np.array(fit_anchors(sizes, 3)) == pytest.approx(true, rel=0.03)


def test_a_recipe_marks_ships_and_doubtful_places_in_an_image_with_no_labels(data, recipe):
    marks = Marks(ships=((10, 10, 16, 18, 3),), doubtful=((40, 30, 20, 30, 4),))
    sources = (Source(empty=("images/[01].png",)),)
    bare, marked = Pictures(data.parent, read_yaml(recipe(sources=sources, marked={"1.png": marks}), Recipe)).all
    assert len(bare.ships) == len(bare.doubtful) == 0
    for hulls, expected in (marked.ships, [13, 14, 10, 3, np.arctan(8 / 6)]), (marked.doubtful, [30, 30, 20, 4, 0]):
        assert np.concatenate([hulls.x, hulls.y, hulls.length, hulls.beam, hulls.angle]) == pytest.approx(expected)
    with pytest.raises(GeoshipError, match=r"no source has 2\.png"):
        Pictures(data.parent, read_yaml(recipe(sources=sources, marked={"2.png": marks}), Recipe))


def test_a_pattern_that_also_matches_a_folder_takes_only_the_images(data, recipe):
    assert len(Pictures(data.parent, read_yaml(recipe(sources=(Source(empty=("images/**",)),)), Recipe)).all) == 4


@pytest.mark.parametrize("source", [Source(zoom=(1e-308, 1)), Source(labelled_from_px=1e308)])
def test_an_absurd_scale_in_a_recipe_is_refused(recipe, source):
    with pytest.raises(GeoshipError, match=r"not a valid recipe.*sources"):
        read_yaml(recipe(sources=(source,)), Recipe)
