"""Scenes and results made up for tests, with no model."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import rasterio
import shapely
from affine import Affine

from geoship.cards import Architecture, Card
from geoship.hulls import Hulls
from geoship.output import SceneRecord, footprint_of, open_output, ship_table
from geoship.scene import describe

CARD = Card(name="made-up", architecture=Architecture())
NOON = datetime(2024, 3, 5, 12, tzinfo=UTC)
NORTH_SEA = Affine(10, 0, 450_000, 0, -10, 6_100_000)
FLEET = [[40, 40, 20, 4, 0.3], [100, 60, 12, 3, 1.2], [160, 150, 30, 5, 2.5], [60, 170, 8, 2, 0.0]]


def write_scene(path, transform=NORTH_SEA, crs="EPSG:32631", *, size=200, boxes=FLEET, seed=0, time=NOON, **options):
    """Dark water with bright hulls."""
    import cv2

    pixels = (np.random.default_rng(seed).integers(0, 6, (size, size, 3)) + np.array([14, 34, 52])).astype(np.uint8)
    for corners in Hulls.of(boxes).corners():
        cv2.fillConvexPoly(pixels, np.round((corners - 0.5) * 16).astype(np.int32), (200, 190, 180), cv2.LINE_AA, 4)
    path.parent.mkdir(exist_ok=True)
    with rasterio.open(path, "w", "GTiff", size, size, 3, crs, transform, "uint8") as file:
        file.write(pixels.transpose(2, 0, 1))
    return describe(path, time=time, **options)


def ships_in(scene, boxes=FLEET, *, name=None, score=0.8, at_edge=False):
    hulls = Hulls.of(boxes, score)
    return ship_table(scene, hulls, CARD, name=name or scene.name, at_edge=np.full(len(hulls), at_edge))


def add(output, scene, boxes=FLEET, *, settings='{"min_score": 0.4}', status="done", **ships):
    """What `detect` does with one scene. None if it is skipped."""
    if output.is_done(scene, settings):
        return None
    name = output.name_for(scene)
    footprint = footprint_of(scene, shapely.box(0, 0, scene.width, scene.height))
    record = SceneRecord.of(scene, name=name, settings=settings, footprint=footprint, status=status, model=CARD.name)
    return output.commit(record, ships_in(scene, boxes, name=name, **ships))


def save(path, scene, boxes=FLEET, *, overwrite=False, **options):
    with open_output(path, overwrite=overwrite) as output:
        return add(output, scene, boxes, **options)


def sql(path, query, *values):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(query, values).fetchall()
