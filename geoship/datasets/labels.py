"""Label files: YOLO and DOTA text, Pascal VOC XML and COCO JSON. Each gives rows in the image's pixels."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import msgspec
import numpy as np

from geoship.errors import GeoshipError
from geoship.hulls import Hulls

Size = tuple[int, int]
"""Width and height."""
FARTHEST = 100
"""In sides of its image, for a corner. Further is a mistake, and would overflow later sums."""


class Row(NamedTuple):
    where: str
    """The file and the line, for messages."""
    label: int | str
    """A class's number or its name."""
    points: list[float]
    """(left, top, right, bottom), or the x and y of three or more corners."""


def read_rows(path: Path, size: Size) -> list[Row]:
    """The rows of one image's own label file."""
    if path.suffix.lower() == ".xml":
        return _voc_rows(path, size)
    rows = []
    for number, line in enumerate(read_lines(path), 1):
        words = line.partition("#")[0].split()
        if words and not words[0].startswith(("imagesource:", "gsd:")):
            dota = len(words) == 10 or (len(words) >= 9 and words[8][0].isalpha() and words[8] != "nan")
            rows.append((_dota_row if dota else _yolo_row)(f"{path}, line {number}", words, size))
    return rows


def read_lines(path: Path) -> list[str]:
    return path.read_text("utf-8-sig", "replace").splitlines()


def to_hulls(rows: Sequence[Row], labels: Sequence[int]) -> Hulls:
    """Upright and oriented rows may be mixed. They keep their order."""
    upright = np.array([len(row.points) == 4 for row in rows], bool)
    boxes = np.empty((len(rows), 5))
    for which, build in ((upright, Hulls.from_envelopes), (~upright, Hulls.from_outlines)):
        if which.any():
            hulls = build([row.points for row, chosen in zip(rows, which, strict=True) if chosen])
            boxes[which] = np.array([hulls.x, hulls.y, hulls.length, hulls.beam, hulls.angle]).T
    return Hulls.of(boxes, label=labels)


def _yolo_row(where: str, words: list[str], size: Size) -> Row:
    if len(words) < 5 or len(words) % 2 == 0:
        raise GeoshipError(
            f"{where}: {' '.join(words)[:60]!r} is not a label. Write `class cx cy w h`, `class x1 y1 ... x4 y4` "
            "or DOTA's `x1 y1 ... x4 y4 name difficult`, with spaces between, in UTF-8."
        )
    label, *values = _numbers(where, words)
    if label < 0 or not label.is_integer():
        raise GeoshipError(f"{where}: the class {words[0]} is not a whole number from 0. Correct it.")
    # A tile's edge may cut a hull, so a corner may lie some way outside.
    if max(values) > 2 or min(values) < -1:
        raise GeoshipError(f"{where}: YOLO values are fractions of the image. Divide pixels by its width and height.")
    if len(values) == 4:
        x, y, width, height = values
        values = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    return _row(where, int(label), values, (1, 1), size)


def _dota_row(where: str, words: list[str], size: Size) -> Row:
    name = words[8:-1] if len(words) > 9 and words[-1].isdigit() else words[8:]
    corners = _numbers(where, words[:8])
    if max(corners) <= 1 or (len(words) == 10 and max(corners[1:]) <= 1):
        raise GeoshipError(f"{where}: neither a YOLO row, with 9 values, nor a DOTA row, in pixels. Correct it.")
    return _row(where, " ".join(name), corners, size, size)


def _voc_rows(path: Path, size: Size) -> list[Row]:
    text = path.read_bytes()
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise GeoshipError(f"{path}, line {error.position[0]}: not valid XML ({error}). Correct it.") from error
    except (ValueError, LookupError) as error:
        raise GeoshipError(f"{path}, line 1: {error}. Save it in UTF-8.") from error
    if root.tag != "annotation":
        raise GeoshipError(f"{path}, line 1: not Pascal VOC, which starts with <annotation>. Move or convert it.")
    stated = _numbers(f"{path}, <size>", [root.findtext(f"size/{side}") or "0" for side in ("width", "height")])
    # ElementTree keeps no line numbers.
    lines = (n for n, line in enumerate(text.splitlines(), 1) for _ in re.findall(rb"<object\b", line))
    rows = []
    for ship in root.iter("object"):
        where = f"{path}, line {next(lines, 1)}"
        name, *box = (
            ship.findtext(key, "").strip()
            for key in ("name", "bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax")
        )
        if not (name and all(box)):
            raise GeoshipError(f"{where}: an <object> needs a <name> and a <bndbox> with four sides. Complete it.")
        rows.append(_row(where, name, _numbers(where, box), stated if all(stated) else size, size))
    return rows


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: float = 0
    height: float = 0


class _Annotation(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]
    iscrowd: bool | float = False


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _Coco(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation] = []


class CocoFile:
    """The labels of many images, looked up by the `file_name` that the file gives each."""

    def __init__(self, path: Path) -> None:
        try:
            coco = msgspec.convert(json.loads(path.read_bytes()), _Coco, strict=False)
        except json.JSONDecodeError as error:
            raise GeoshipError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Correct it.") from error
        except (ValueError, RecursionError) as error:
            raise GeoshipError(f"{path}: not COCO labels: {error}. Correct that entry.") from error
        self.path = path
        self.images = {image.file_name: image for image in coco.images}
        names = {str(category.id): category.name.strip() for category in coco.categories}
        self._boxes: dict[str, list[Row]] = {str(image.id): [] for image in coco.images}
        if not len(self._boxes) == len(self.images) == len(coco.images):
            raise GeoshipError(f"{path}: two images share an id or a file_name. Give each its own.")
        for index, ship in enumerate(coco.annotations):
            where = f"{path}, annotations[{index}]"
            if str(ship.image_id) not in self._boxes or str(ship.category_id) not in names:
                raise GeoshipError(f"{where}: no image {ship.image_id} or no category {ship.category_id}. Add it.")
            if not ship.iscrowd:
                x, y, width, height = _numbers(where, ship.bbox)
                row = Row(where, names[str(ship.category_id)], [x, y, x + width, y + height])
                self._boxes[str(ship.image_id)].append(row)

    def rows(self, file_name: str, size: Size) -> list[Row]:
        image = self.images[file_name]
        stated = (image.width, image.height) if image.width and image.height else size
        return [_row(*row, stated, size) for row in self._boxes[str(image.id)]]


def _numbers(where: str, words: Sequence[str | float]) -> list[float]:
    try:
        numbers = list(map(float, words))
        if math.isfinite(sum(numbers)):
            return numbers
    except ValueError:
        pass
    shown = " ".join(map(str, words))[:80]
    raise GeoshipError(f"{where}: {shown!r} holds something other than numbers. Write each like 0.25.")


def _row(where: str, label: int | str, points: list[float], drawn_on: Sequence[float], size: Size) -> Row:
    """Check points that were drawn on an image of one size, and scale them to the size it has now."""
    xs, ys = points[::2], points[1::2]
    if (xs[1] <= xs[0] or ys[1] <= ys[0]) if len(points) == 4 else (min(xs) == max(xs) and min(ys) == max(ys)):
        raise GeoshipError(f"{where}: the box has no width or no height. Correct or remove it.")
    if max(xs) < 0 or max(ys) < 0 or min(xs) > drawn_on[0] or min(ys) > drawn_on[1]:
        raise GeoshipError(f"{where}: the box lies outside the image. Correct or remove it.")
    scale = size[0] / drawn_on[0], size[1] / drawn_on[1]
    points = [value * scale[index % 2] for index, value in enumerate(points)]
    if not all(abs(value) < FARTHEST * max(size) for value in points):
        raise GeoshipError(f"{where}: the box reaches far outside the image. Correct or remove it.")
    return Row(where, label, points)
