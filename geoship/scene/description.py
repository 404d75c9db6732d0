"""Everything that is decided about a scene before its pixels are searched."""

import logging
import math
from collections.abc import Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window
lazy from geopandas import GeoDataFrame

from geoship.errors import GeoshipError
from geoship.hulls import Floats
from geoship.scene.files import absolute, name_of
from geoship.scene.fingerprint import fingerprint
from geoship.scene.grid import Grid
from geoship.scene.metadata import CloudMask, utc
from geoship.scene.products import Product, find_product
from geoship.scene.radiometry import EIGHT_BIT, Levels, choose_levels, looks_swapped, looks_unlike_light
from geoship.scene.rasters import block_layout, explained, strictly
from geoship.scene.remote import is_remote, safe_source
from geoship.scene.sampling import sample
from geoship.scene.sensors import NAIP, band_doubt
from geoship.scene.shapes import pixel_shapes, search_area
from geoship.scene.stack import Band, Stack
from geoship.scene.validity import Fill, choose_fills, is_mask

COARSEST_GSD_M = 40.0
LONGEST_SIDE_PX = 1_000_000
MOST_PIXELS = 50 * 10**9
LARGEST_BLOCK_PX = 2**28


@dataclass(frozen=True)
class Recipe:
    """How a `Reader` turns the file's values into a picture."""

    bands: tuple[Band, ...]
    """Red, green, blue, and alpha if it is a mask."""
    block_shape: tuple[int, int]
    levels: Levels = EIGHT_BIT
    fills: tuple[Fill, ...] = ()
    masked: bool = False
    """The file has a mask of its own, inside it or beside it."""
    palette: bytes = field(default=b"", repr=False)


@dataclass(frozen=True)
class Scene:
    """Holds no pixels and no handles. Sizes and positions are those of the working grid."""

    name: str
    source: str
    """Safe to store and show."""
    width: int
    height: int
    gsd_m: float
    block_shape: tuple[int, int]
    sequential: bool
    acquired: datetime | None
    fingerprint: str
    sensor: str
    bands: str
    scaling: str
    georeferenced: bool
    area: shapely.Geometry | None
    """The part to search, or None for all of it."""
    refusal: str | None
    """Why ships cannot be looked for. Always None from `describe`."""
    grid: Grid
    recipe: Recipe
    clouds: CloudMask | None

    def to_lonlat(self, xy: ArrayLike) -> Floats:
        return self.grid.to_lonlat(xy)

    def to_pixels(self, lonlat: ArrayLike) -> Floats:
        return self.grid.to_pixels(lonlat)

    def pixel_shapes(self, path: str | Path) -> GeoDataFrame:
        return pixel_shapes(self.grid, path)


def describe(
    source: str | Path,
    *,
    bands: Sequence[int] | None = None,
    gsd: float | None = None,
    time: datetime | None = None,
    aoi: str | Path | None = None,
) -> Scene:
    """A scene that ships can be looked for in. `gsd` and `time` serve only where the product does not say."""
    scene = survey(source, bands=bands, gsd=gsd, time=time, aoi=aoi)
    if scene.refusal:
        raise GeoshipError(f"{scene.source}: {scene.refusal}")
    return scene


def survey(
    source: str | Path,
    *,
    bands: Sequence[int] | None = None,
    gsd: float | None = None,
    time: datetime | None = None,
    aoi: str | Path | None = None,
) -> Scene:
    """As `describe`, but a scene that is too coarse or has no georeferencing is returned with its `refusal`."""
    source = str(source) if is_remote(str(source)) else absolute(source)
    shown = safe_source(source)
    if gsd is not None and not 0.001 <= gsd < math.inf:
        raise GeoshipError(f"{shown}: --gsd {gsd} is no size for a pixel. Give it in metres.")
    with explained(shown):
        product = find_product(source, bands)
    with explained(shown), closing(Stack(product.rgb)) as stack:
        grid = Grid.of(stack.first)
        _check_sizes(shown, stack, grid)
        gsd_m = grid.gsd_m if grid.crs else gsd or math.nan
        area = search_area(grid, aoi) if aoi else None
        block_shape, sequential = block_layout(product.rgb[0].path, stack.first)
        recipe = _choose_recipe(shown, product, stack, _file_window(grid, area), gsd_m)
        lacks = (
            "no CRS" if not stack.first.crs and not stack.first.transform.is_identity else "no usable georeferencing"
        )
        known_as = fingerprint(product.files, grid)
    if gsd and grid.crs and not math.isclose(gsd, gsd_m, rel_tol=0.1):
        logging.getLogger("geoship").warning("%s: --gsd is not used: it has %.3g m pixels on the map.", shown, gsd_m)
    refusal = None
    if math.isnan(gsd_m):
        refusal = f"it has {lacks}. Add that (gdal_edit), or give --gsd METRES for results in pixel coordinates."
    elif gsd_m > COARSEST_GSD_M:
        refusal = f"its {gsd_m:.0f} m pixels are too coarse for ships. Give a scene of {COARSEST_GSD_M:.0f} m or finer."
    several = len({band.path for band in product.rgb}) > 1 or product.chosen_by == "file names"
    listed = [name_of(band.path) if several else str(band.number) for band in product.rgb]
    return Scene(
        name=product.name,
        source=shown,
        width=grid.width,
        height=grid.height,
        gsd_m=gsd_m,
        block_shape=(math.ceil(block_shape[0] * grid.stretch[1]), math.ceil(block_shape[1] * grid.stretch[0])),
        sequential=sequential,
        acquired=product.metadata.acquired or (utc(time) if time else None),
        fingerprint=known_as,
        sensor=product.sensor.name,
        bands=f"{','.join(listed)} ({product.chosen_by})",
        scaling=str(recipe.levels),
        georeferenced=bool(grid.crs),
        area=area,
        refusal=refusal,
        grid=grid,
        recipe=recipe,
        clouds=product.metadata.clouds,
    )


def _check_sizes(shown: str, stack: Stack, grid: Grid) -> None:
    if max(grid.width, grid.height) > LONGEST_SIDE_PX or grid.width * grid.height > MOST_PIXELS:
        raise GeoshipError(
            f"{shown}: {grid.width:,} x {grid.height:,} pixels is over the limit of {LONGEST_SIDE_PX:,} a side "
            f"and {MOST_PIXELS:,} in all. If its header is right, cut it into parts."
        )
    if math.prod(stack.first.block_shapes[0]) > LARGEST_BLOCK_PX:
        raise GeoshipError(f"{shown}: its blocks are too large to decode. Convert it with gdal_translate -of COG.")
    if len({(file.shape, file.transform, file.dtypes[0]) for file in stack.files.values()}) > 1:
        raise GeoshipError(f"{shown}: its bands differ in size, place or type. Use bands of one scene and resolution.")


def _file_window(grid: Grid, area: shapely.Geometry | None) -> Window:
    """The file's pixels around the area to search."""
    if area is None or area.is_empty:
        return Window(0, 0, *((grid.file_width, grid.file_height) if area is None else (1, 1)))
    (left, top), (right, bottom) = np.reshape(area.bounds, (2, 2)) / grid.stretch
    rows = int(top), min(math.ceil(bottom), grid.file_height)
    return Window.from_slices(rows, (int(left), min(math.ceil(right), grid.file_width)))


def _choose_recipe(shown: str, product: Product, stack: Stack, window: Window, gsd_m: float) -> Recipe:
    file, (path, red) = stack.first, product.rgb[0]
    block_shape, sequential = block_layout(path, file)
    with strictly():
        recipe = Recipe(product.rgb, block_shape, masked=file.mask_flag_enums[red - 1] == [MaskFlags.per_dataset])
    if file.colorinterp[red - 1] == ColorInterp.palette:
        return replace(recipe, palette=_palette(file, red).tobytes(), fills=(Fill(0, 0),))
    alpha = Band(path, file.count)
    has_alpha = file.colorinterp[-1] == ColorInterp.alpha and alpha not in product.rgb and product.sensor is not NAIP
    if has_alpha or stack.dtype != np.uint8:
        with closing(Stack([*product.rgb, alpha])) if has_alpha else nullcontext(stack) as sampled:
            values = sample(sampled, window, block_shape, sequential)
        if has_alpha and is_mask(values[:, 3]):
            recipe, values = replace(recipe, bands=(*product.rgb, alpha)), values[values[:, 3] > 0]
        if stack.dtype != np.uint8:
            recipe = replace(recipe, levels=choose_levels(values[:, :3], product.metadata.units, gsd_m))
            _check_values(shown, product, file, recipe, values[:, :3])
    nodata = file.nodatavals[red - 1]
    if nodata is None and (recipe.masked or len(recipe.bands) > 3):
        return recipe
    return replace(recipe, fills=choose_fills(stack, nodata, window, np.nan_to_num(gsd_m, nan=1), sequential))


def _check_values(
    shown: str, product: Product, file: DatasetReader, recipe: Recipe, values: NDArray[np.float32]
) -> None:
    """Where only a guess chose the bands, the pixels must agree."""
    if product.chosen_by == "the only band" and (what := looks_unlike_light(values, file.dtypes[0])):
        raise GeoshipError(f"{shown}: this looks like {what}, not optical imagery. If it is optical, give --bands 1.")
    guessed = product.chosen_by in ("colour tags", "their order") and file.count == 4 and len(recipe.bands) == 3
    if guessed and looks_swapped(values, recipe.levels):
        raise band_doubt(shown, file.count, "its first band would be red, but its values look like blue")


def _palette(file: DatasetReader, band: int) -> NDArray[np.uint8]:
    """A colour for every value. Clear ones are black, as a collar is."""
    table = np.zeros((2**16, 3), np.uint8)
    for value, (*colour, opacity) in file.colormap(band).items():
        table[value] = colour if opacity and value != file.nodata else 0
    return table[: 256 if file.dtypes[0] == "uint8" else None]
