"""Small data sets, scenes and label files for tests."""

import cv2
import geopandas
import numpy as np
import rasterio
import shapely
from rasterio.transform import from_origin

UTM, GRID = "EPSG:32631", from_origin(400_000, 4_800_000, 10, 10)
YAML = "train: images/train\nval: images/val\nnames: [ship]\n"


def put(path, content):
    """Write text, bytes or pixels, making the folders."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        content = cv2.imencode(path.suffix, content)[1].tobytes()
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def speckle(*shape, seed=0, top=200, dtype=np.uint8):
    return np.random.default_rng(seed).uniform(1, top, shape).astype(dtype)


def yolo_set(root, train=10, val=10):
    for split, count in (("train", train), ("val", val)):
        for number in range(count):
            put(root / f"images/{split}/{split}{number}.png", speckle(40, 60, 3, seed=number))
            put(root / f"labels/{split}/{split}{number}.txt", "0 0.5 0.5 0.2 0.1\r\n")
    return put(root / "data.yaml", YAML)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def geotiff(path, bands, crs=UTM, transform=GRID, tags=(), **options):
    count, height, width = bands.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, crs, transform, bands.dtype, **options) as file:
        file.write(bands)
        file.update_tags(**dict(tags))
    return path


def hull(column, row, length=20, beam=4, degrees=30, grid=GRID):
    """A polygon in map coordinates, from its place and size in pixels."""
    flat = shapely.box(column - length / 2, row - beam / 2, column + length / 2, row + beam / 2)
    return shapely.affinity.affine_transform(shapely.affinity.rotate(flat, degrees), grid.to_shapely())


def frame(shapes, crs=UTM, **columns):
    return geopandas.GeoDataFrame(columns, geometry=list(shapes), crs=crs)


def vectors(path, shapes, crs=UTM, **columns):
    frame(shapes, **columns).to_crs(crs).to_file(path)
    return path


def refused(result, *words):
    """Whether a command gave exit 2 and one line with these words."""
    assert (result.status, result.err.count("\n")) == (2, 1), result.err
    return all(word in result.err for word in words) or print(result.err)
