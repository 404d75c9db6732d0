"""The finished tiles of unfinished scenes, kept beside the output so that a run can go on where one stopped."""

import hashlib
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import shapely

from geoship.detection.findings import Findings
from geoship.errors import GeoshipError
from geoship.hulls import Hulls
from geoship.scene import Scene

_Line = tuple[str, int, list[list[float | None]], bytes]
"""The work's key, the tile's number, its hulls, and what it searched as WKB."""


def journal_folder(output: Path) -> Path:
    return output.with_name(f"{output.name}.resume")


class Journal:
    """One scene's file, with a line of JSON for each tile. A line cut short, or of other work, is ignored."""

    def __init__(self, output: Path, scene: Scene, work: str) -> None:
        """`work` is everything besides the scene's pixels that decides what a tile finds."""
        self._path = _path(output, scene)
        self._key = _digest(work)

    def read(self) -> dict[int, Findings]:
        found = {}
        for line in self._path.read_bytes().splitlines() if self._path.exists() else []:
            with suppress(msgspec.DecodeError):
                key, number, rows, searched = msgspec.json.decode(line, type=_Line)
                if key == self._key:
                    table = np.array(rows, float).reshape(-1, 8)
                    hulls = Hulls.of(table[:, :5], table[:, 5], table[:, 6])
                    found[number] = Findings(hulls, table[:, 7] > 0, shapely.from_wkb(searched))
        return found

    def add(self, found: dict[int, Findings]) -> None:
        """Tiles that could not be read whole are left out, to be tried again."""
        lines = [self._line(number, each) for number, each in found.items() if not each.unreadable]
        try:
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("ab") as file:
                # The break comes first, to part this line from one that a killed run left unfinished.
                file.write(b"".join(b"\n" + line for line in lines))
        except OSError as error:
            raise GeoshipError(
                f"{self._path.parent}: {error.strerror}. Check the free space, and run the same command again to go on."
            ) from error

    def _line(self, number: int, found: Findings) -> bytes:
        h = found.hulls
        table = np.column_stack([h.x, h.y, h.length, h.beam, h.angle, h.score, h.label, found.at_edge])
        return msgspec.json.encode((self._key, number, table.tolist(), found.searched.wkb))


def remove_journal(output: Path, scene: Scene) -> None:
    _path(output, scene).unlink(missing_ok=True)


def _path(output: Path, scene: Scene) -> Path:
    return journal_folder(output) / f"{_digest(scene.fingerprint)}.jsonl"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]
