import numpy as np
from small_networks import DESIGNS

from geoship.heads import UNIT_PX, Cells, decode, pick

DESIGN = DESIGNS["hulls"]


def found(*cells):
    """Each cell is its column, the x of its hull's centre and its logit. The hulls are 12 x 3.5 px and point down."""
    output = np.full((1, 3, 12, 7), -9, np.float32)
    for column, x, logit in cells:
        output[0, 1, column] = x / 4 - column - 0.5, 0, *np.log(np.divide((12, 3.5), UNIT_PX)), -1, 0, logit
    return decode(DESIGN, 0, Cells(*pick(DESIGN, output, 0.3))).x.round(1).tolist()


def test_neighbouring_cells_that_tell_of_one_ship_give_one_candidate():
    assert found((3, 17.6, 1), (4, 18, 3), (5, 18.5, 2)) == [18]


def test_boats_side_by_side_each_give_their_own():
    assert found((3, 14, 1), (4, 18, 3), (5, 22, 2)) == [14, 18, 22]
