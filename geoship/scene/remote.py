"""URLs: what may be shown of them, and the few requests that GDAL cannot make for us."""

import os
import re
import time
from base64 import b64encode
from urllib.parse import quote, unquote
lazy from email.message import Message
lazy from http.client import HTTPException
lazy from urllib.error import HTTPError
lazy from urllib.request import Request, urlopen

from geoship.errors import GeoshipError, UnreadableError

RETRIES = {"GDAL_HTTP_MAX_RETRY": "3", "GDAL_HTTP_RETRY_DELAY": "0.5", "GDAL_HTTP_CONNECTTIMEOUT": "15"}
"""Defaults for GDAL's requests and ours. An environment variable of the same name wins."""
RETRIED_STATUSES = (429, 500, 502, 503, 504)
STALLED_S = 60
LARGEST_DOCUMENT_BYTES = 2**24

_LOGIN = re.compile(r"(?<=://)([^/?\s]*)@")


def is_remote(source: str) -> bool:
    return bool(re.match(r"[a-z][a-z0-9+]+://|/vsi", source, re.IGNORECASE))


def safe_source(source: str) -> str:
    """A path or URL without its login and query string, which is where signatures go."""
    return _LOGIN.sub("", re.split("[?#]", source)[0]) if is_remote(source) else source


def scrubbed(message: str) -> str:
    """A library's message without the logins and query strings of the URLs, whole or in part, that it quotes."""
    return re.sub(r"\?[^\s'\"]+", "", _LOGIN.sub("", message))


def gdal_url(url: str) -> str:
    scheme, _, rest = url.partition("://")
    if scheme.lower() not in ("http", "https", "s3"):
        raise GeoshipError(f"{safe_source(url)}: this kind of address is not supported. Use https://, s3:// or a path.")
    if scheme.lower() == "s3":
        return f"/vsis3/{rest}"
    url = f"{scheme.lower()}://{rest}"
    # These carry their own georeferencing, and GDAL would spend dozens of requests on looking for sidecar files.
    if safe_source(url).lower().endswith((".tif", ".tiff", ".jp2")):
        return f"/vsicurl?empty_dir=yes&url={quote(url, safe='')}"
    return f"/vsicurl/{url}"


def retry_options() -> dict[str, str]:
    return {name: os.environ.get(name, default) for name, default in RETRIES.items()}


def check_link(document: str, link: str) -> None:
    """Opening a local file is not asking for a connection, and opening a URL is not asking for a local file."""
    if is_remote(document) and not is_remote(link):
        raise GeoshipError(f"{safe_source(document)}: it links to a local file. Ask its publisher for one with URLs.")
    if is_remote(link) and not is_remote(document) and os.environ.get("GEOSHIP_FOLLOW_LINKS") != "1":
        raise GeoshipError(
            f"{document}: it links to {safe_source(link)}, and a local file may not open a connection. "
            "If you trust it, set GEOSHIP_FOLLOW_LINKS=1."
        )


def fetch(url: str, *, first_byte: bool = False) -> tuple[bytes, Message]:
    """The body and headers of a small document. GeoshipError if it is refused, UnreadableError if out of reach."""
    if not url.lower().startswith(("http://", "https://")):
        raise GeoshipError(f"{safe_source(url)}: only rasters can be read from such an address. Use its https:// URL.")
    # A signed URL is signed for GET alone, so headers are asked for with one byte and not with HEAD.
    request = Request(_LOGIN.sub("", url, count=1), headers={"Range": "bytes=0-0"} if first_byte else {})
    if login := _LOGIN.search(url):
        request.add_unredirected_header("Authorization", f"Basic {b64encode(unquote(login[1]).encode()).decode()}")
    options = retry_options()
    cause = ""
    for attempt in range(int(options["GDAL_HTTP_MAX_RETRY"]) + 1):
        time.sleep(attempt * float(options["GDAL_HTTP_RETRY_DELAY"]))
        try:
            with urlopen(request, timeout=STALLED_S) as response:
                return response.read(1 if first_byte else LARGEST_DOCUMENT_BYTES), response.headers
        except HTTPError as error:
            cause = f"the server answered {error.code}"
            if error.code not in RETRIED_STATUSES:
                raise GeoshipError(
                    f"{safe_source(url)}: {cause}. Check the address and that it has not expired."
                ) from None
        except (OSError, HTTPException) as error:
            cause = scrubbed(str(getattr(error, "reason", type(error).__name__)))
    raise UnreadableError(f"{safe_source(url)}: out of reach ({cause}). Check the connection and run again.")
