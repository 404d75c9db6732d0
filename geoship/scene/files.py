"""Paths that may lead into a .zip or a .tar, such as `order.zip/files/scene.tif`, or be URLs."""

import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from geoship.errors import UnreadableError
from geoship.scene.remote import LARGEST_DOCUMENT_BYTES, fetch, gdal_url, is_remote, safe_source

ARCHIVES = (".zip", ".tar")
_is_plain_file = os.path.isfile
"""Unlike `Path.is_file`, this takes a link that is too long for a name."""


def absolute(path: str | Path) -> str:
    # Links are not resolved: a scene's name and its sidecar files are those where the user sees it.
    return os.path.normpath(Path(os.path.expanduser(path)).absolute())  # noqa: PTH111


def name_of(path: str) -> str:
    return Path(safe_source(path)).name


def suffix_of(path: str) -> str:
    return Path(safe_source(path)).suffix.lower()


def gdal_path(path: str) -> str:
    if is_remote(path):
        return gdal_url(path)
    archive, member = _split(path)
    return f"/vsi{archive.suffix.lower()[1:]}/{archive}/{member}" if archive else path


def is_file(path: str) -> bool:
    archive, member = _split(path)
    return member in _members(archive) if archive else _is_plain_file(path)


def files_under(folder: str, *, deep: bool = True) -> list[str]:
    """Sorted, and without hidden files. None if `folder` is a plain file, a URL or missing."""
    if is_remote(folder):
        return []
    archive, inner = _split(folder)
    if archive:
        prefix = inner and f"{inner}/"
        names = [name.removeprefix(prefix) for name in _members(archive) if name.startswith(prefix)]
    else:
        names = []
        for root, _, files in os.walk(folder):
            names += [Path(root, name).relative_to(folder).as_posix() for name in files]
            if not deep:
                break
    return sorted(str(Path(folder, name)) for name in names if "/." not in f"/{name}" and (deep or "/" not in name))


def beside(path: str) -> list[str]:
    return [] if is_remote(path) else files_under(str(Path(path).parent), deep=False)


@contextmanager
def open_bytes(path: str) -> Iterator[IO[bytes]]:
    archive, member = _split(path)
    if not archive:
        with Path(path).open("rb") as stream:
            yield stream
        return
    with _open_archive(archive) as opened:
        entry = _entries(opened)[member]
        yield opened.open(entry) if isinstance(opened, zipfile.ZipFile) else opened.extractfile(entry)  # type: ignore[misc]


def read_text(path: str) -> str:
    """A document of metadata."""
    if is_remote(path):
        content = fetch(path)[0]
    else:
        with open_bytes(path) as stream:
            content = stream.read(LARGEST_DOCUMENT_BYTES)
    return content.decode("utf-8-sig", "replace")


def _split(path: str) -> tuple[Path | None, str]:
    """The archive that a path leads into, and the rest of the path."""
    if not any(suffix in path.lower() for suffix in ARCHIVES):
        return None, path
    whole = Path(path)
    for part in (whole, *whole.parents):
        if part.suffix.lower() in ARCHIVES and _is_plain_file(part):
            return part, "/".join(whole.relative_to(part).parts)
    return None, path


@contextmanager
def _open_archive(archive: Path) -> Iterator[zipfile.ZipFile | tarfile.TarFile]:
    try:
        with zipfile.ZipFile(archive) if archive.suffix.lower() == ".zip" else tarfile.TarFile(archive) as opened:
            yield opened
    except PermissionError:
        raise
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError) as error:
        cause = str(error)[:200]
        raise UnreadableError(f"{archive}: the archive is truncated or corrupt ({cause}). Download it again.") from None
    except RuntimeError as error:  # A password, or a kind of compression that Python lacks.
        raise UnreadableError(f"{archive}: the archive cannot be read ({error}). Unpack it first.") from None


def _entries(opened: zipfile.ZipFile | tarfile.TarFile) -> dict[str, str]:
    """Each file's name as GDAL spells it, and as the archive does."""
    if isinstance(opened, zipfile.ZipFile):
        names = [entry.filename for entry in opened.infolist() if not entry.is_dir()]
    else:
        names = [entry.name for entry in opened if entry.isfile()]
    return {name.removeprefix("./"): name for name in names}


def _members(archive: Path) -> list[str]:
    with _open_archive(archive) as opened:
        return list(_entries(opened))
