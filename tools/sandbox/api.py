"""A small JSON client for the API server."""

import builtins
import copy
import json
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import urllib3

Object = dict[str, Any]


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message

    def __str__(self) -> str:
        return f"{self.status}: {self.message}"


class Api:
    """Takes URL paths such as `/api/v1/nodes`. Safe to share between threads."""

    def __init__(self, server: str, ca_file: Path, token: str) -> None:
        self._pool = urllib3.connection_from_url(server, ca_certs=str(ca_file), maxsize=16, retries=False)
        self._headers = urllib3.HTTPHeaderDict({"Authorization": f"Bearer {token}", "Accept": "application/json"})
        self._last = threading.local()

    @property
    def warnings(self) -> builtins.list[str]:
        """The warnings of this thread's last response."""
        return getattr(self._last, "warnings", [])

    def as_user(self, name: str, groups: Sequence[str] = ()) -> "Api":
        other = copy.copy(self)
        other._last = threading.local()
        other._headers = self._headers.copy()
        other._headers["Impersonate-User"] = name
        other._headers.discard("Impersonate-Group")
        for group in groups:
            other._headers.add("Impersonate-Group", group)
        return other

    def get(self, path: str) -> Object | None:
        return self._unless_missing("GET", path)

    def list(self, path: str, **query: Any) -> builtins.list[Object]:
        return [item for page in self.pages(path, **query) for item in page.get("items") or []]

    def pages(self, path: str, **query: Any) -> Iterator[Object]:
        query = {"limit": 500, **query}
        while True:
            page = self.request("GET", path, **query)
            yield page
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return

    def create(self, path: str, body: Object, dry_run: bool = False) -> Object:
        """POST to a collection's path."""
        return self.request("POST", path, body, dryRun="All" if dry_run else None)

    def apply(self, path: str, body: Object, manager: str = "tester") -> Object:
        """Server-side apply to the object's own path, taking over fields that others own."""
        return self.request("PATCH", path, body, "application/apply-patch+yaml", fieldManager=manager, force="true")

    def patch(self, path: str, body: Object) -> Object:
        return self.request("PATCH", path, body, "application/merge-patch+json")

    def delete(self, path: str, **options: Any) -> Object | None:
        """Delete as kubectl does, dependents included. Returns None if the object was already gone."""
        return self._unless_missing("DELETE", path, {"propagationPolicy": "Background", **options})

    def watch(self, path: str, **query: Any) -> Iterator[Object]:
        """Yield events until the server ends the watch."""
        response = self._send("GET", path, {"watch": "true", **query}, None, "application/json", read_timeout=None)
        try:
            for line in response:
                yield json.loads(line)
        finally:
            response.close()

    def request(
        self, method: str, path: str, body: Any = None, content_type: str = "application/json", **query: Any
    ) -> Object:
        return _decode(self._send(method, path, query, body, content_type, read_timeout=120))

    def close(self) -> None:
        self._pool.close()

    def _unless_missing(self, method: str, path: str, body: Object | None = None) -> Object | None:
        try:
            return self.request(method, path, body)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def _send(
        self, method: str, path: str, query: Object, body: Any, content_type: str, read_timeout: float | None
    ) -> urllib3.BaseHTTPResponse:
        if encoded := urlencode({key: value for key, value in query.items() if value is not None}):
            path += ("&" if "?" in path else "?") + encoded
        headers = self._headers.copy()
        headers["Content-Type"] = content_type
        response = self._pool.urlopen(
            method,
            path,
            body=None if body is None else json.dumps(body).encode(),
            headers=headers,
            timeout=urllib3.Timeout(connect=30, read=read_timeout),
            preload_content=False,
        )
        # A warning reads: 299 - "text"
        self._last.warnings = [
            json.loads(header.split(" ", 2)[2], strict=False) for header in response.headers.getlist("Warning")
        ]
        if response.status >= 400:
            raise ApiError(response.status, _decode(response).get("message", ""))
        return response


def _decode(response: urllib3.BaseHTTPResponse) -> Object:
    """Plain text, as from /readyz or /metrics, comes back under `message`."""
    data = response.read()
    response.release_conn()
    if "json" in response.headers.get("Content-Type", ""):
        return json.loads(data)
    return {"message": data.decode(errors="replace")}
