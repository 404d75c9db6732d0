"""Draw examples/harbour.tif, a made-up port at 3 m, and examples/harbour.geojson, its true ships.

usage: python tools/draw_harbour.py [FOLDER]

No real imagery goes into it. It is placed in the open Atlantic, so that nobody takes it for a real port.
"""

import sys
from pathlib import Path

import cv2
import geopandas
import numpy as np
import rasterio
import shapely
from rasterio.transform import from_origin

from geoship.hulls import Hulls

WIDTH, HEIGHT, GSD_M = 1280, 800, 3.0
CRS, GRID = "EPSG:32629", from_origin(300_000, 4_200_000, GSD_M, GSD_M)
FINE = 3
"""Everything is drawn at 1 m, and shrunk as a sensor would."""
SHADOW = np.array([-0.35, -0.55])
"""Pixels on the ground for each pixel of height."""

COAST = [(-20, -20), (1000, -20), (930, 22), (840, 40), (760, 78), (690, 98), (640, 128), (560, 150), (200, 300)]
COAST += [(172, 380), (150, 450), (160, 520), (128, 590), (70, 640), (30, 710), (-20, 750)]
QUAY = (385.0, 215.0, -20.0)
"""The origin and the angle of the terminal, along whose x axis the berths run."""
BREAKWATERS = [[(722, 82), (775, 215), (742, 318)], [(150, 528), (330, 560), (470, 512)]]
BOXES = [(150, 62, 48), (168, 84, 58), (52, 84, 132), (196, 196, 190), (128, 54, 46), (70, 116, 110), (198, 128, 62)]
ROOFS = [(172, 112, 88), (186, 132, 104), (196, 190, 180), (150, 146, 140), (214, 208, 198), (158, 100, 82)]
FIELDS = [(88, 104, 62), (110, 116, 72), (142, 132, 92), (72, 92, 56), (126, 122, 84), (96, 110, 66)]
DECKS = {"container": (104, 84, 78), "tanker": (158, 70, 54), "bulk": (150, 82, 66), "white": (214, 216, 214)}

# Kind, x, y, length and beam in metres, the bow's direction in degrees from east towards south, and knots.
SHIPS = [
    ("container", 905, 470, 270, 40, -158, 11),
    ("tanker", 1120, 235, 245, 42, -62, 0),
    ("tanker", 985, 165, 183, 32, -55, 0),
    ("bulk", 1195, 420, 225, 32, -68, 0),
    ("bulk", 1065, 640, 190, 32, -58, 0),
    ("container", 1205, 700, 210, 31, -66, 0),
    ("tanker", 865, 690, 140, 23, -52, 0),
    ("bulk", 1215, 95, 150, 24, -60, 0),
    ("white", 612, 560, 135, 23, 52, 16),
    ("bulk", 585, 372, 170, 27, -165, 4),
    ("tanker", 395, 690, 110, 18, -8, 9),
    ("white", 860, 275, 62, 13, 118, 12),
    ("bulk", 285, 462, 105, 17, -40, 0),
    ("white", 690, 735, 54, 12, -140, 10),
    ("white", 425, 420, 48, 12, -20, 0),
]
# Kind, the place along the quay, length and beam.
BERTHED = [("container", -92, 250, 36), ("container", 30, 280, 42), ("bulk", 142, 180, 29)]

rng = np.random.default_rng(7)


class Frame:
    """Draws in coordinates that are moved and turned, in the scene's pixels."""

    def __init__(self, canvas, x=0.0, y=0.0, degrees=0.0):
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        self.canvas, self.origin, self.turn = canvas, np.array([x, y]), np.array([[cos, sin], [-sin, cos]])

    def place(self, points):
        return np.asarray(points, float) @ self.turn + self.origin

    def fill(self, points, colour, height=0.0):
        if height:
            ground = self.place(points)
            cast = shapely.multipoints(np.vstack([ground, ground + SHADOW * height])).convex_hull
            Frame(self.canvas).fill(shapely.get_coordinates(cast), np.multiply(colour, 0.16) + np.array([16, 26, 34]))
        fixed = np.rint((self.place(points) * FINE - 0.5) * 16).astype(np.int32)
        cv2.fillPoly(self.canvas, [fixed], np.clip(colour, 0, 255).tolist(), shift=4)

    def box(self, x, y, width, depth, colour, height=0.0):
        self.fill([(x, y), (x + width, y), (x + width, y + depth), (x, y + depth)], colour, height)

    def line(self, points, width, colour, height=0.0):
        self.fill(shapely.get_coordinates(shapely.LineString(points).buffer(width / 2)), colour, height)

    def disc(self, x, y, radius, colour, height=0.0):
        self.fill(shapely.get_coordinates(shapely.Point(x, y).buffer(radius)), colour, height)


def noise(*scales):
    """Smooth noise of about unit strength, with features of each size in pixels."""
    grids = (rng.normal(size=(int(HEIGHT / scale) + 2, int(WIDTH / scale) + 2)).astype("f4") for scale in scales)
    return sum(cv2.resize(grid, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC) for grid in grids) / len(scales) ** 0.5


def enlarged(image):
    return cv2.resize(np.asarray(image, "f4"), None, fx=FINE, fy=FINE, interpolation=cv2.INTER_CUBIC)


def any_of(colours, spread=6):
    return np.add(colours[rng.integers(len(colours))], rng.normal(0, spread))


def sea(offshore):
    shallow = np.exp(-offshore.clip(0) / (60 + 12 * noise(160, 70)))[..., None]
    shelf = np.exp(-offshore.clip(0) / 420)[..., None]
    water = np.array([17, 44, 68]) + shelf * [8, 30, 20] + shallow * [30, 42, 22]
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    swell = np.sin((0.8 * x + 0.6 * y) / 2.6 + 2.2 * noise(60, 28)) * (1 + 0.5 * noise(40)) * (1 - shelf[..., 0])
    return enlarged(water + (1.1 * swell + 1.2 * noise(240, 90, 30) + 0.9 * noise(2, 4))[..., None])


def countryside(offshore):
    land = np.zeros((HEIGHT * FINE, WIDTH * FINE, 3), "f4")
    plots = Frame(land, 0, 0, 14)
    for x in range(-40, 1100, 44):
        y = -300.0
        while y < 820:
            plots.box(x, y, 44, depth := rng.uniform(22, 70), (58, 76, 50))
            plots.box(x + 0.7, y + 0.7, 42.6, depth - 1.4, any_of(FIELDS, 4))
            y += depth
    woods = enlarged(noise(110, 45, 14)) > 0.55
    land[woods] = (np.array([44, 66, 44]) + 6 * enlarged(noise(1.5, 3))[..., None])[woods]

    town, built = Frame(land, *QUAY), noise(90, 30)
    for x in range(-420, 300, 24):
        for y in range(-270, -40, 17):
            column, row = town.place([x + 12, y + 8]).clip(0, (WIDTH - 1, HEIGHT - 1)).astype(int)
            if np.hypot(x + 90, 1.7 * (y + 50)) + 45 * built[row, column] < 290 and offshore[row, column] < -16:
                block(town, x, y)
    town.line([(-520, -10), (-330, -62), (-200, -57), (230, -57), (420, -30), (700, -20)], 3.4, (146, 144, 138))
    sand = np.exp(-((enlarged(offshore).clip(None, 0) / 6) ** 2))[..., None]
    return land + sand * (np.array([196, 182, 148], "f4") - land)


def block(town, x, y):
    """Houses and trees inside four streets."""
    town.box(x - 0.8, y - 0.8, 25.6, 18.6, (122, 120, 110))
    town.box(x + 0.8, y + 0.8, 22.4, 15.4, any_of([(100, 106, 80), (116, 112, 92), (88, 100, 70)], 3))
    for along, across in np.mgrid[2:20:5.2, 1.5:13:5].reshape(2, -1).T + rng.uniform(-1, 1, (12, 2)):
        if rng.random() < 0.62:
            town.box(x + along, y + across, *rng.uniform(2.4, 3.8, 2), any_of(ROOFS) * 0.92, 1.2)
        else:
            town.disc(x + along + 2, y + across + 2, rng.uniform(1.2, 2.4), any_of([(56, 78, 50)], 4))


def terminal(canvas):
    quay = Frame(canvas, *QUAY)
    quay.box(-190, -52, 400, 112, (146, 144, 138))
    quay.box(-190, 50, 400, 10, (168, 166, 158))
    for x in range(-180, 70, 42):
        for y in np.arange(-16, 42, 8.5):
            for along in np.arange(0, 36, 4.2):
                for across in (0, 2.7):
                    if rng.random() < 0.8:
                        quay.box(x + along, y + across, 3.8, 2.4, any_of(BOXES, 10), 1.5)
    for x in range(-180, 60, 50):
        quay.box(x, -46, 40, 20, any_of([(198, 200, 200), (140, 160, 178), (184, 178, 166)]), 4)
        quay.box(x, -36.4, 40, 0.8, (160, 162, 164))
    quay.box(92, -46, 110, 88, (156, 146, 126))
    for x in range(106, 200, 21):
        for y in range(-33, 40, 21):
            if rng.random() < 0.85:
                quay.disc(x, y, rng.choice([5.5, 7.5]), any_of([(222, 222, 216), (198, 198, 192)], 4), 5)
    for points in BREAKWATERS:
        Frame(canvas).line(points, 7, (104, 108, 102))
        Frame(canvas).disc(*points[-1], 7, (104, 108, 102))
        Frame(canvas).line(points, 3, (156, 154, 144))


def wake(foam, x, y, length, beam, degrees, knots):
    """Churned water astern, and the two arms of the bow wave."""
    ship, reach = Frame(foam, x, y, degrees), knots * 11
    for share in np.linspace(1, 0, 60):
        behind, strength = share * reach, (1 - share) ** 2 * min(1, knots / 14)
        ship.disc(-length / 2 - behind, 0, beam * (0.3 + 0.3 * share), [0.34 * strength])
    for share in np.linspace(1, 0, 120):
        behind = share * (length + reach) * 0.7
        for side in (-1, 1):
            strength = 0.13 * (1 - share) ** 2 * min(1, knots / 14)
            ship.disc(length * 0.36 - behind, side * (beam / 2 + 0.26 * behind), 0.9, [strength])


def vessel(canvas, kind, x, y, length, beam, degrees):
    ship, deck = Frame(canvas, x, y, degrees), np.add(DECKS[kind], rng.normal(0, 6, 3))
    bow = 1.4 * beam / length
    side = [(-0.5, 0.36), (-0.44, 0.5), (0.5 - bow, 0.5), (0.5 - bow / 2, 0.39), (0.5 - bow / 6, 0.2), (0.5, 0)]
    outline = np.array([*side, *((along, -across) for along, across in reversed(side))]) * [length, beam]
    ship.fill(outline, deck * 1.12, 2.5)
    ship.fill(outline * [0.98, 0.86], deck)

    def part(start, end, width, colour, height=0.0, across=0.0):
        ship.box(start * length, (across - width / 2) * beam, (end - start) * length, width * beam, colour, height)

    if kind == "container":
        bay = 14.5 / GSD_M / length
        for start in np.arange(-0.47, 0.47 - bow, bay):
            for across in (-0.34, -0.11, 0.11, 0.34):
                part(start, start + bay * 0.8, 0.2, any_of(BOXES, 10) * 1.08, across=across)
    elif kind == "bulk":
        holds = np.linspace(-0.3, 0.5 - bow * 0.7, 6 if length < 65 else 8)
        for start in holds[:-1]:
            part(start, start + 0.68 * (holds[1] - holds[0]), 0.58, deck * 1.15 + 22, 1)
    elif kind == "tanker":
        part(-0.3, 0.42, 0.08, deck * 0.7 + 70)
        part(0.03, 0.055, 0.84, deck * 0.7 + 66)
    if kind == "white":
        part(-0.46, -0.3, 0.74, (110, 140, 138))
        part(-0.28, 0.24, 0.7, (238, 238, 234), 1.2)
        part(-0.16, -0.09, 0.3, (70, 90, 130))
    else:
        bridge = -0.27 if kind == "container" else -0.4
        part(bridge - 0.05, bridge, 0.34, (178, 176, 170), 2)
        part(bridge, bridge + 0.055, 0.92, (238, 238, 232), 4)


def fleet():
    """Rows of kind, x, y, length, beam, degrees and knots, with sizes in pixels."""
    quay = Frame(None, *QUAY)
    berthed = [(kind, *quay.place([at, 61.5 + b / GSD_M / 2]), a, b, QUAY[2], 0) for kind, at, a, b in BERTHED]
    return [(kind, x, y, a / GSD_M, b / GSD_M, *rest) for kind, x, y, a, b, *rest in SHIPS + berthed]


def draw(ships):
    mask = cv2.fillPoly(np.zeros((HEIGHT, WIDTH), np.uint8), [np.array(COAST)], 1)
    inside, outside = (cv2.distanceTransform(side, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) for side in (mask, 1 - mask))
    offshore = cv2.GaussianBlur(outside - inside, (0, 0), 6) + 5 * noise(60, 24) + 0.8 * noise(7)
    foam = np.zeros((HEIGHT * FINE, WIDTH * FINE), "f4")
    for _, *ship, knots in ships:
        if knots:
            wake(foam, *ship, knots)
    foam = (cv2.GaussianBlur(foam, (0, 0), 3) * (1 + 0.25 * enlarged(noise(2, 5))))[..., None]
    water = sea(offshore)
    canvas = np.where(enlarged(offshore)[..., None] < 0, countryside(offshore), water + foam * (235 - water))
    terminal(canvas)
    for ship in ships:
        vessel(canvas, *ship[:-1])
    seen = cv2.resize(cv2.GaussianBlur(canvas, (0, 0), 1.3), (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    grain = 1 + 0.03 * noise(2, 5, 14)[..., None] * np.clip(seen[..., :1] / 90 - 0.3, 0, 1)
    return np.rint(seen * grain + rng.normal(0, 0.8, seen.shape)).clip(0, 255).astype(np.uint8)


def main(folder):
    ships = fleet()
    folder.mkdir(exist_ok=True)
    options = {"tiled": True, "compress": "jpeg", "jpeg_quality": 95, "photometric": "ycbcr"}
    with rasterio.open(folder / "harbour.tif", "w", "GTiff", WIDTH, HEIGHT, 3, CRS, GRID, "uint8", **options) as file:
        file.write(draw(ships).transpose(2, 0, 1))
        file.update_tags(TIFFTAG_IMAGEDESCRIPTION="A synthetic harbour, drawn by tools/draw_harbour.py. Not imagery.")
        file.update_tags(ACQUISITION_TIME="2025-06-01T11:20:00Z")
    hulls = Hulls.of([(x, y, length, beam, np.radians(degrees)) for _, x, y, length, beam, degrees, _ in ships])
    corners = np.stack(GRID * tuple(np.moveaxis(hulls.corners(), -1, 0)), axis=-1)
    columns = {"label": "ship", "length_m": (hulls.length * GSD_M).round(), "beam_m": (hulls.beam * GSD_M).round()}
    frame = geopandas.GeoDataFrame(columns, geometry=shapely.polygons(corners), crs=CRS).to_crs(4326)
    frame.to_file(folder / "harbour.geojson", RFC7946="YES")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "examples")
