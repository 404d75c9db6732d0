"""AIS files as streams of batches, with their columns under geoship's names."""

import csv
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from geoship.errors import GeoshipError

NAMES = {
    "mmsi": "mmsi sourcemmsi mmsinumber vesselmmsi userid ssvid",
    "time": "basedatetime timestamp datetime positiontimestamp positiontime dtposutc msgtime time t ts epoch"
    " unixtime date",
    "lon": "longitude lon long lng x",
    "lat": "latitude lat y",
    "date": "date day",
    "speed": "sog speedoverground speed",
    "course": "cog courseoverground course",
    "heading": "heading trueheading hdg",
    "name": "vesselname shipname name",
    "length": "length shiplength vessellength loa",
    "bow": "tobow dimensiontobow dimbow dima a",
    "stern": "tostern dimensiontostern dimstern dimb b",
    "station": "typeofmobile",
}
"""What each column may be called, best first, without case, punctuation or units."""
REQUIRED = "mmsi", "time", "lon", "lat"
UNITS = re.compile(r"[\s_(\[]+(utc|gmt|deg|degrees|dd|wgs ?84|kn|kts?|knots|m|metres|meters)[)\]]?$")
HEAD_BYTES = 1 << 16
BLOCK_BYTES = 1 << 23
_DAMAGE = OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error, lzma.LZMAError

Batch = dict[str, pa.Array]


@dataclass
class Table:
    """A file, or a member of a ZIP file."""

    name: str
    stream: Callable[[], IO[bytes]]
    malformed: int = 0
    """Rows of the last reading that had more values than the header has names."""

    def batches(self) -> Iterator[Batch]:
        self.malformed = 0
        with _explained(self.name):
            with self.stream() as stream:
                head = stream.read(HEAD_BYTES)
            with self.stream() as stream:
                yield from self._parquet(stream) if head.startswith(b"PAR1") else self._csv(stream, head)

    def _parquet(self, stream: IO[bytes]) -> Iterator[Batch]:
        file = pyarrow.parquet.ParquetFile(stream)
        names = file.schema_arrow.names
        columns = self._require(_recognise(names))
        for batch in file.iter_batches(columns=[names[index] for index in columns.values()]):
            yield {key: _plain(batch[names[index]]) for key, index in columns.items()}

    def _csv(self, stream: IO[bytes], head: bytes) -> Iterator[Batch]:
        start, delimiter, header = _find_header(head)
        columns = self._require(_recognise(header))
        uneven: list[str] = []

        def set_aside(row: Any) -> str:
            uneven.append(row.text)
            return "skip"

        # Everything is read as text: only the few rows near a scene are worth converting.
        wanted = {str(index): pa.string() for index in columns.values()}
        options = (
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(len(header)))),
                block_size=2 * BLOCK_BYTES + HEAD_BYTES,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(delimiter=delimiter, invalid_row_handler=set_aside),
            pyarrow.csv.ConvertOptions(column_types=wanted, include_columns=list(wanted), check_utf8=False),
        )
        stream.read(start)
        for block in _blocks(stream):
            # Arrow cannot hand over an uneven row that is not UTF-8.
            text = block if block.isascii() else block.decode(errors="replace").encode()
            for batch in pyarrow.csv.read_csv(pa.py_buffer(text), *options).to_batches():
                yield {key: batch[str(index)] for key, index in columns.items()}
            yield from self._evened(uneven, delimiter, len(header), columns)

    def _evened(self, lines: list[str], delimiter: str, width: int, columns: dict[str, int]) -> Iterator[Batch]:
        """Take the rows that leave off empty values at the end, or add some."""
        rows = [next(csv.reader([lines.pop()], delimiter=delimiter)) for _ in range(len(lines))]
        sound = [row for row in rows if not "".join(row[width:]).strip()]
        self.malformed += len(rows) - len(sound)
        if sound:
            yield {
                key: pa.array([row[index] if index < len(row) else "" for row in sound])
                for key, index in columns.items()
            }

    def _require(self, columns: dict[str, int]) -> dict[str, int]:
        if missing := [NAMES[key].split()[key == "time"] for key in REQUIRED if key not in columns]:
            raise GeoshipError(
                f"{self.name}: no column for {', '.join(missing)}. AIS must be Parquet, or CSV in UTF-8,"
                " with columns named like mmsi, timestamp, longitude and latitude."
            )
        return columns


def find_tables(paths: Iterable[str | Path]) -> list[Table]:
    tables = []
    for path in map(Path, paths):
        if not path.is_file():
            raise GeoshipError(f"{path}: no such file. Give --ais a CSV or Parquet file, zipped or not.")
        if path.suffix.lower() != ".zip":
            tables.append(Table(str(path), partial(pa.input_stream, path)))
            continue
        with _explained(str(path)), zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if not PurePosixPath(name).name.startswith(".")]
        data = [name for name in members if name.lower().endswith((".csv", ".tsv", ".parquet"))]
        # Beside a CSV, a text file is a read-me.
        data = data or [name for name in members if name.lower().endswith(".txt")]
        if not data:
            raise GeoshipError(f"{path}: it holds no CSV or Parquet file. Give --ais one that does.")
        tables += [Table(f"{path}/{name}", partial(_member, path, name)) for name in data]
    return tables


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Whole lines. Arrow's own streaming reader calls back into Python from a thread that can outlive the reading."""
    rest = b""
    while block := stream.read(BLOCK_BYTES):
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1 or len(block)
        yield rest + memoryview(block)[:end]
        rest = block[end:]
    if rest:
        yield rest


def _member(path: Path, name: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        return archive.open(name)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, csv.Error, *_DAMAGE) as error:
        raise GeoshipError(f"{name}: it cannot be read ({error}). Download or export it again.") from error


def _find_header(head: bytes) -> tuple[int, str, list[str]]:
    """Where the data starts, the delimiter and the names: of the first line to name most of what is required."""
    best, most, end = (0, ",", [""]), 0, 0
    for line in head.splitlines(keepends=True)[:100]:
        end += len(line)
        for delimiter in ",;\t|":
            names = next(csv.reader([line.decode("utf-8-sig", "replace")], delimiter=delimiter), [])
            if (found := len(_recognise(names).keys() & REQUIRED)) > most:
                best, most = (end, delimiter, names), found
    return best


def _recognise(names: Sequence[str]) -> dict[str, int]:
    plain = [re.sub(r"[\W_]", "", UNITS.sub("", name.strip()[:100].lower())) for name in names]
    columns: dict[str, int] = {}
    for key, aliases in NAMES.items():
        found = [plain.index(alias) for alias in aliases.split() if alias in plain]
        if found and found[0] not in columns.values():
            columns[key] = found[0]
    # A date goes with a time of day, and adds nothing to a timestamp.
    if "time" in columns and plain[columns["time"]] != "time":
        columns.pop("date", None)
    return columns


def _plain(column: pa.Array) -> pa.Array:
    """Numbers and timestamps as they are, and all else as text."""
    kept = pa.types.is_integer, pa.types.is_floating, pa.types.is_timestamp
    return column if any(test(column.type) for test in kept) else column.cast(pa.string())
