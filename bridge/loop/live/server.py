"""The page's server. It answers only on loopback, under its own name, at an address that holds a secret."""

import json
import re
import secrets
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any

from bridge.loop.live.board import KEYS, Board
from generator.errors import InputError

_PAGE = Path(__file__).parent / "page"
_FILES = {"": ("index.html", "text/html"), "live.css": ("live.css", "text/css")}
_FILES |= {name: (name, "text/javascript") for name in ("live.js", "map.js", "keys.js")}
_POLICY = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:"
_HEADERS = {
    "Content-Security-Policy": f"{_POLICY}; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# Any port, since a tunnel may change it.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?")
_NEWS = re.compile(r"news/([0-9]{1,12})")
_MOST_BYTES, _POLL_S = 1024, 5.0


class LiveServer(ThreadingTCPServer):
    daemon_threads, allow_reuse_address = True, sys.platform != "win32"

    def __init__(self, board: Board, port: int) -> None:
        """Port 0 is any free one."""
        if not 0 <= port < 65536:
            raise InputError(f"must be from 0 to 65535, not {port}", place="--live-port")
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(f"cannot listen on {port}: {error.strerror}", place="--live-port") from error
        self.board, self.secret = board, secrets.token_urlsafe(16)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/{self.secret}/"
        threading.Thread(target=self.serve_forever, args=(0.05,), name="simreal-live", daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A tab that is closed in the middle of an answer is no fault."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: LiveServer
    timeout, disable_nagle_algorithm = 30, True

    def do_GET(self) -> None:
        name, board = self._admitted(), self.server.board
        if name is None:
            self._answer(HTTPStatus.FORBIDDEN, b"Open the whole address that simreal printed.\n")
        elif name in _FILES:
            self._answer(HTTPStatus.OK, (_PAGE / _FILES[name][0]).read_bytes(), _FILES[name][1])
        elif name == "map":
            self._answer(HTTPStatus.OK, board.surroundings(), "application/json")
        elif not (asked := _NEWS.fullmatch(name)):
            self._answer(HTTPStatus.NOT_FOUND)
        elif latest := board.news_after(int(asked[1]), _POLL_S):
            self._answer(HTTPStatus.OK, b'{"number": %d, "news": %b}' % latest, "application/json")
            board.sent(latest[0])
        else:
            self._answer(HTTPStatus.NO_CONTENT)

    def do_POST(self) -> None:
        if self._admitted() != "keys" or "Origin" not in self.headers:
            return self._answer(HTTPStatus.FORBIDDEN)
        try:
            if not 0 < (length := int(self.headers.get("Content-Length", ""))) <= _MOST_BYTES:
                return self._answer(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
            told = json.loads(self.rfile.read(length))
            keys, order = set(told["keys"]), told.get("order")
        except (ValueError, KeyError, TypeError, RecursionError):
            return self._answer(HTTPStatus.BAD_REQUEST)
        if not keys <= KEYS or order not in (None, "pause", "end"):
            return self._answer(HTTPStatus.BAD_REQUEST)
        self.server.board.press(keys, order)
        return self._answer(HTTPStatus.NO_CONTENT)

    def _admitted(self) -> str | None:
        """What follows the secret, unless the request is another site's or lacks it."""
        host, (secret, slash, name) = self.headers.get("Host", ""), self.path[1:].partition("/")
        is_ours = _OWN_HOST.fullmatch(host) and self.headers.get("Origin") in (None, f"http://{host}")
        knows = slash and secrets.compare_digest(secret.encode(), self.server.secret.encode())
        return name if is_ours and knows else None

    def _answer(self, status: HTTPStatus, body: bytes = b"", kind: str = "text/plain") -> None:
        self.send_response(status)
        for name, value in (_HEADERS | {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass
