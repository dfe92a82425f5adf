"""Every request to the API server: paging, bounded concurrency, timeouts and retries."""

from __future__ import annotations

import json
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import urlencode

from .credentials import Connection
from .failure import Failure
from .kinds import KindInfo
from .names import FIELD_MANAGER
from .objects import Obj
from .yaml_text import json_for_yaml

try:
    import urllib3
    from kubernetes.client.rest import RESTClientObject

    # kubernetes 28 brings urllib3 1, which does not have this at its top level.
    from urllib3.response import HTTPHeaderDict

    IMPORT_ERROR: ImportError | None = None
except ImportError as import_error:
    IMPORT_ERROR = import_error

T = TypeVar("T")
R = TypeVar("R")

CONCURRENCY = 12
PAGE_SIZE = 500
CONNECT_SECONDS = 10
READ_SECONDS = 45
# How long one request is retried: before the server has ever answered, and after.
FIRST_CONTACT_SECONDS = 10
RETRY_SECONDS = 60

_TRANSIENT = (429, 500, 502, 503, 504)
_TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"
_VERBS = {"GET": "read", "POST": "create", "PATCH": "write", "PUT": "write", "DELETE": "delete"}


class ApiError(Failure):
    """The server refused a request, or never answered it (status 0)."""

    def __init__(self, text: str, status: int, detail: str) -> None:
        super().__init__(text)
        self.status, self.detail = status, detail

    @property
    def is_about_schema(self) -> bool:
        return _is_about_schema(self.status, self.detail)


class Client:
    def __init__(self, connection: Connection, webhook_seconds: float = RETRY_SECONDS) -> None:
        connection.configuration.connection_pool_maxsize = CONCURRENCY
        self.connection = connection
        self._http = RESTClientObject(connection.configuration).pool_manager
        self._slots = threading.BoundedSemaphore(CONCURRENCY)
        self._webhook_seconds = webhook_seconds
        self._has_answered = False
        self.configuration = connection.configuration
        self.host: str = connection.configuration.host

    def get(self, path: str) -> Obj | None:
        try:
            return self.request("GET", path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def exists(self, path: str) -> bool:
        """Ask for the object's row of a table and no more. Even a Secret's metadata can hold its data, as applied."""
        try:
            self.request("GET", path, {"includeObject": "None"}, accept=_TABLE)
        except ApiError as error:
            if error.status == 404:
                return False
            raise
        return True

    def list_objects(self, kind: KindInfo, namespace: str = "", selector: str = "") -> list[Obj]:
        return self.list_as(kind, lambda obj: obj, namespace, selector)

    def list_as(
        self, kind: KindInfo, keep: Callable[[Obj], T], namespace: str = "", selector: str = "", fields: str = ""
    ) -> list[T]:
        """Return `keep` of every object, page by page. A listing is complete or it fails."""
        given = {"limit": str(PAGE_SIZE), "labelSelector": selector, "fieldSelector": fields}
        query = {key: value for key, value in given.items() if value}
        items: list[T] = []
        restarts = 0
        while True:
            try:
                page = self.request("GET", kind.path(namespace), query)
            except ApiError as error:
                # The server has compacted the revision that the earlier pages came from.
                if error.status != 410 or restarts == 3:
                    raise
                items, restarts = [], restarts + 1
                query.pop("continue", None)
                continue
            # Kubernetes 1.30 leaves `items` out of some empty lists.
            if not str(page.get("kind")).endswith("List"):
                raise Failure(f"{self.host} answered a listing of {kind.plural} with something else. Check the URL.")
            for item in page.get("items") or []:
                items.append(keep({**item, "apiVersion": kind.api_version, "kind": kind.name}))
            if not (token := page.get("metadata", {}).get("continue")):
                return items
            query["continue"] = token

    def apply(self, path: str, obj: Obj, dry_run: bool = False) -> Obj:
        query = {"fieldManager": FIELD_MANAGER, "force": "true", **({"dryRun": "All"} if dry_run else {})}
        return self.request("PATCH", path, query, obj, "application/apply-patch+yaml")

    def patch(self, path: str, patch: Obj, manager: str = FIELD_MANAGER) -> Obj:
        return self.request("PATCH", path, {"fieldManager": manager}, patch, "application/merge-patch+json")

    def create(self, path: str, obj: Obj, dry_run: bool = False, retry: bool = True) -> Obj:
        query = {"fieldManager": FIELD_MANAGER, **({"dryRun": "All"} if dry_run else {})}
        return self.request("POST", path, query, obj, retry=retry)

    def delete(self, path: str, uid: str) -> None:
        """With a UID, never delete a newer object of the same name."""
        preconditions = {"uid": uid} if uid else {}
        try:
            self.request("DELETE", path, body={"preconditions": preconditions, "propagationPolicy": "Background"})
        except ApiError as error:
            if error.status not in (404, 409):
                raise

    def request(
        self,
        method: str,
        path: str,
        query: dict[str, str] | None = None,
        body: Obj | None = None,
        content_type: str = "application/json",
        retry: bool = True,
        accept: str = "application/json",
    ) -> Obj:
        url = f"{self.host}{path}?{urlencode(query)}" if query else self.host + path
        data = None if body is None else json_for_yaml(body).encode()
        started, attempt = time.monotonic(), 0
        while True:
            status, answer, retry_after = self._send(method, url, data, content_type, accept)
            if 200 <= status < 300:
                return answer
            detail = " ".join(str(answer.get("message", f"HTTP {status}")).split())
            retry_seconds = self._retry_seconds(status, detail) if retry else 0
            left = retry_seconds - (time.monotonic() - started)
            if left <= 0:
                raise ApiError(self._explain(method, path, status, detail), status, detail)
            time.sleep(min(left, max(retry_after, min(3.0, 0.1 * 2**attempt) * random.uniform(0.5, 1))))
            attempt = min(attempt + 1, 10)

    def _send(
        self, method: str, url: str, data: bytes | None, content_type: str, accept: str
    ) -> tuple[int, Obj, float]:
        headers = HTTPHeaderDict({"Accept": accept, "Accept-Encoding": "gzip", "User-Agent": "gpufleet.kueue"})
        headers.extend(self.connection.headers())
        if data is not None:
            headers["Content-Type"] = content_type
        timeout = urllib3.Timeout(connect=CONNECT_SECONDS, read=READ_SECONDS if self._has_answered else CONNECT_SECONDS)
        try:
            with self._slots:
                response = self._http.urlopen(method, url, body=data, headers=headers, timeout=timeout, retries=False)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            return 0, {"message": str(error).rpartition(">: ")[2]}, 0
        self._has_answered = True
        retry_after = response.headers.get("Retry-After", "")
        delay = float(retry_after) if retry_after.isdecimal() else 0
        try:
            answer = json.loads(response.data)
        except ValueError:
            answer = None
        if isinstance(answer, dict):
            return response.status, answer, delay
        if response.status < 300:
            return 0, {"message": "the reply was cut short, or is not from a Kubernetes API server"}, delay
        return response.status, {"message": f"HTTP {response.status} {response.reason}"}, delay

    def _retry_seconds(self, status: int, detail: str) -> float:
        if _is_webhook_failure(status, detail):
            return self._webhook_seconds
        if _is_about_schema(status, detail):
            return 0
        if status in _TRANSIENT or (status == 0 and "CERTIFICATE_VERIFY_FAILED" not in detail):
            return RETRY_SECONDS if self._has_answered else FIRST_CONTACT_SECONDS
        return 0

    def _explain(self, method: str, path: str, status: int, detail: str) -> str:
        attempt, detail = f"Cannot {_VERBS[method]} {path}", detail.rstrip(".")
        if "Missing Authority Key Identifier" in detail:
            return (
                f"The certificate of {self.host} lacks an Authority Key Identifier, as older EKS and GKE clusters' do. "
                "Python 3.13 and later refuse it. Use Python 3.12, or rotate the cluster's CA."
            )
        if "CERTIFICATE_VERIFY_FAILED" in detail:
            return f"The certificate of {self.host} is not trusted ({detail}). Check the CA in the credentials."
        if status == 0:
            return (
                f"Cannot reach the API server at {self.host} ({detail}). Check the address, the network and any proxy."
            )
        if status == 401:
            return f"{self.host} rejected the credentials (401 Unauthorized). Renew the token, or check the kubeconfig."
        if status == 403 and '"system:anonymous"' in detail:
            return f"{attempt}: no credentials were sent to {self.host}. Log in, or check the kubeconfig's user."
        if status == 403 and ("cannot " in detail or "not currently held" in detail):
            return f"{attempt}: {detail[:600]}. Grant this permission and run again."
        if _is_webhook_failure(status, detail):
            return f"{attempt}: a webhook does not answer ({detail}). Check its controller's pods and run again."
        if status in _TRANSIENT and not _is_about_schema(status, detail):
            return f"{attempt}: the API server keeps failing ({detail}). Run again when it has recovered."
        return f"{attempt}: {detail}."


def is_proxied(configuration: Any) -> bool:
    """Tell whether requests go through the configured proxy, which NO_PROXY can exclude a server from."""
    return isinstance(RESTClientObject(configuration).pool_manager, urllib3.ProxyManager)


def _is_about_schema(status: int, detail: str) -> bool:
    """Tell whether an apply had an unknown field or a wrong type, which the server reports as HTTP 500."""
    return status == 500 and "failed to create typed patch object" in detail


def _is_webhook_failure(status: int, detail: str) -> bool:
    return status >= 500 and ("failed calling webhook" in detail or "conversion webhook" in detail)


def concurrently(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Map in threads. After the first failure nothing new starts, and that failure is raised."""
    failures: list[BaseException] = []

    def guarded(item: T) -> Any:
        if failures:
            return None
        try:
            return function(item)
        except Exception as error:
            failures.append(error)
            return None

    with ThreadPoolExecutor(CONCURRENCY) as executor:
        results = list(executor.map(guarded, items))
    if failures:
        raise failures[0]
    return results


def all_at_once(*tasks: Callable[[], object]) -> None:
    concurrently(lambda task: task(), tasks)


@contextmanager
def ignoring_forbidden(optional: bool = True) -> Iterator[None]:
    """Ignore a missing right, if `optional`: whoever does not use a product needs no right to read its objects."""
    try:
        yield
    except ApiError as error:
        if error.status != 403 or not optional:
            raise
