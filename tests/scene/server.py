"""A file server on loopback with ranges and faults. It is a process of its own, since GDAL may hold the GIL.

`faults.json` in its folder may say: "flaky" (each kind of request fails once), "down_from" (a byte offset),
"query" or "authorization" (what a request must carry), and "plain" (no ETag or Last-Modified).
"""

import json
import sys
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

ROOT = Path(sys.argv[1])
FAILED = set()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        faults = json.loads((ROOT / "faults.json").read_text())
        name, _, query = self.path.partition("?")
        path, asked = ROOT / unquote(name).lstrip("/"), self.headers["Range"]
        if faults.get("query", query) != query or faults.get("authorization", "") not in self.headers.get(
            "Authorization", ""
        ):
            return self.answer(403)
        if not path.is_file():
            return self.answer(404)
        content = path.read_bytes()
        first, last = map(int, (asked or f"bytes=0-{len(content)}").removeprefix("bytes=").split("-"))
        key = path, self.command, asked
        if (faults.get("flaky") and key not in FAILED) or last * bool(asked) >= faults.get("down_from", float("inf")):
            FAILED.add(key)
            return self.answer(503)
        body = content[first : last + 1]
        headers = {} if faults.get("plain") else {"ETag": f'"{zlib.crc32(content)}"'}
        headers |= {"Content-Range": f"bytes {first}-{first + len(body) - 1}/{len(content)}"} if asked else {}
        return self.answer(206 if asked else 200, body, headers)

    do_HEAD = do_GET

    def answer(self, status, body=b"", headers=None):
        sent = body if self.command == "GET" else b""
        with (ROOT / "requests.log").open("a") as log:
            print(status, len(sent), self.path, file=log)
        self.send_response(status)
        for header in {"Content-Length": len(body), "Accept-Ranges": "bytes", **(headers or {})}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(sent)

    def log_message(self, *arguments):
        pass


with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
    print(server.server_port, flush=True)
    server.serve_forever()
