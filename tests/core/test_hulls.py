import numpy as np
import pytest

from geoship.hulls import Hulls


@pytest.mark.parametrize("angle", [0.01, 0.7, np.pi / 2, 2.9])
def test_a_hull_comes_back_from_its_corners_far_from_the_origin(angle):
    box = [5e6 + 0.25, 4e6 + 0.5, 30, 5, angle]
    back = Hulls.from_outlines(Hulls.of(box).corners())
    assert [back.x[0], back.y[0], back.length[0], back.beam[0], back.angle[0]] == pytest.approx(box, abs=1e-3)


def test_an_upright_box_has_no_angle_and_is_its_own_envelope():
    hulls = Hulls.from_envelopes([[1, 2, 4, 12]])
    assert not hulls.oriented[0]
    assert hulls.longest[0] == 10
    assert hulls.envelopes().tolist() == [[1, 2, 4, 12]]


def test_joining_nothing_gives_no_hulls():
    assert Hulls.join([]).corners().shape == (0, 4, 2)
