import cv2
import numpy as np
import pytest

from geoship.hulls import Hulls
from geoship.training.pasting import Harbour, cut_out

SEA = (20, 40, 60)


def lone_ship(angle):
    image, hull = np.full((120, 120, 3), SEA, np.uint8), Hulls.of([60, 60, 72, 12, angle])
    cv2.fillConvexPoly(image, hull.corners()[0].round().astype(np.int32), (220, 60, 50))
    return image, Hulls.from_envelopes(hull.envelopes())


@pytest.mark.parametrize("angle", [0, 0.6, 2.3])
def test_an_upright_label_gives_a_cutout_of_the_hull_alone(angle):
    (cutout,) = cut_out(*lone_ship(angle))
    assert cutout.cover.shape == pytest.approx((13, 73), abs=2)
    assert np.median(cutout.pixels[cutout.cover > 0], axis=0).tolist() == [220, 60, 50]


def test_a_ship_beside_a_quay_is_not_cut_out():
    image, label = lone_ship(0)
    image[68:] = 200
    assert not list(cut_out(image, label))


def test_pasted_ships_lie_in_the_water_where_their_labels_say_and_most_along_the_quay():
    rng = np.random.default_rng(0)
    image = np.full((1000, 200, 3), SEA, np.uint8)
    image[:, :80] = rng.integers(90, 200, (1000, 80, 3))
    pasted, hulls = Harbour(image, Hulls.of()).fill(list(cut_out(*lone_ship(0))), rng)
    assert len(hulls) > 8 and (hulls.x > 79).all()
    assert (pasted[hulls.y.astype(int), hulls.x.astype(int), 0] > 60).all()
    assert np.mean(np.abs(hulls.angle - np.pi / 2) < 0.1) > 0.5
    assert np.array_equal(pasted[:, :70], image[:, :70])
