"""One request to the daemon, and what each kind of failure means."""

from __future__ import annotations

import http.client
import json
import os
import re
import socket
import ssl
import urllib.parse
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

ANSWER_BYTES_MAX = 1 << 16


class Error(Exception):
    """A failure that waiting would not cure."""


class NotFound(Error):
    """The daemon has no monitor of that name, or the URL has a wrong path."""


class Unauthorized(Error):
    """The token is missing or wrong, or this user may not open the socket."""


class Away(Exception):
    """The daemon cannot answer now, but may later."""


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str, timeout: float) -> None:
        super().__init__("localhost", timeout=timeout)
        self.path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self.path)


class Daemon:
    """Each request has its own connection, so a fork or a long batch leaves none stale.

    http.client uses no proxy and follows no redirect, so the token goes only to the URL given.
    """

    def __init__(
        self,
        socket_path: str | os.PathLike[str] | None,
        url: str | None,
        token: str | None,
        token_file: str | os.PathLike[str] | None,
    ) -> None:
        if (socket_path is None) == (url is None):
            raise ValueError("give exactly one of socket and url")
        if token is not None and token_file is not None:
            raise ValueError("give token or token_file, not both")
        self.url = urllib.parse.urlsplit(url or "")
        if url is not None and not (self.url.scheme in ("http", "https") and self.url.hostname):
            raise ValueError("url must look like http://HOST:PORT")
        if self.url.username is not None:
            raise ValueError("url must hold no user or password; give token or token_file")
        # Absolute, since the job may change its folder.
        self.socket_path = None if socket_path is None else os.path.abspath(socket_path)
        self.token_file = None if token_file is None else Path(token_file).absolute()
        self.token = token
        self.address = self.socket_path or self.url.netloc

    def connection(self, timeout: float) -> http.client.HTTPConnection:
        if self.socket_path:
            return UnixConnection(self.socket_path, timeout)
        if self.url.scheme == "https":
            return http.client.HTTPSConnection(self.url.netloc, timeout=timeout)
        return http.client.HTTPConnection(self.url.netloc, timeout=timeout)

    def headers(self) -> dict[str, str]:
        """The token's file is read each time, so that it can be rotated."""
        headers = {"Content-Type": "application/json"}
        try:
            token = self.token_file.read_text("utf-8-sig") if self.token_file else self.token
        except (OSError, UnicodeError) as cause:
            raise Unauthorized(f"cannot read the token in {self.token_file}: {cause}") from cause
        if token is not None:
            if not re.fullmatch(r"[!-~]+", token.strip()):
                raise Unauthorized("the token must be one word of ASCII characters")
            headers["Authorization"] = f"Bearer {token.strip()}"
        return headers

    def post(self, op: str, body: bytes, timeout: float) -> tuple[int, bytes]:
        path = f"{self.url.path.rstrip('/')}/v1/{op}"
        try:
            with closing(self.connection(timeout)) as connection:
                connection.request("POST", path, body, self.headers())
                with connection.getresponse() as response:
                    answer = response.read(ANSWER_BYTES_MAX)
                    if response.length and len(answer) < ANSWER_BYTES_MAX:
                        raise Away("its answer was cut short")
                    return response.status, answer
        except PermissionError as cause:
            raise Unauthorized(f"this user may not connect to {self.address}") from cause
        except (ssl.SSLCertVerificationError, http.client.InvalidURL) as cause:
            raise Error(f"cannot use {self.address}: {cause}") from cause
        except (OSError, http.client.HTTPException) as cause:
            # Python reports a path that is too long for a socket with no errno.
            if type(cause) is OSError and cause.errno is None:
                raise Error(f"cannot use {self.address}: {cause}") from cause
            raise Away(str(cause) or type(cause).__name__) from cause

    def call(self, op: str, fields: Mapping[str, object], timeout: float) -> dict[str, Any]:
        status, text = self.post(op, json.dumps(fields, allow_nan=False).encode(), timeout)
        try:
            answer = json.loads(text)
        except ValueError:
            answer = None
        if status == http.HTTPStatus.OK and isinstance(answer, dict):
            return answer
        error = answer.get("error") if isinstance(answer, dict) else None
        if not isinstance(error, dict):
            error = {"message": f"HTTP {status}, with an answer that is not tidegate's"}
        if status == http.HTTPStatus.TOO_MANY_REQUESTS or status >= 500:
            raise Away(error.get("message"))
        message = f"{self.address} answered: {error.get('message')}"
        if status in (http.HTTPStatus.UNAUTHORIZED, http.HTTPStatus.FORBIDDEN):
            raise Unauthorized(message)
        raise NotFound(message) if error.get("code") == "not_found" else Error(message)
