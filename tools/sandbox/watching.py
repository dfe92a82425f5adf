"""Follow a collection: list it, then watch it, for as long as the supervisor runs."""

import logging
import threading
import time
from collections.abc import Callable

from .api import Api, Object

log = logging.getLogger(__name__)


def follow(api: Api, path: str, handle: Callable[[str, Object], None], **query: str) -> None:
    """Call `handle(event_type, object)` from a new thread. Keeps no object, so size costs no memory.

    A new listing reports objects as ADDED again, and does not report those deleted meanwhile.
    """

    def run() -> None:
        while True:
            try:
                _list_and_watch(api, path, handle, query)
            except Exception as error:
                log.warning("Watching %s: %r", path, error)
                time.sleep(1)

    threading.Thread(target=run, daemon=True).start()


def _list_and_watch(api: Api, path: str, handle: Callable[[str, Object], None], query: dict[str, str]) -> None:
    version = None
    for page in api.pages(path, **query):
        version = page["metadata"]["resourceVersion"]
        for item in page["items"]:
            handle("ADDED", item)
    while True:
        for event in api.watch(path, resourceVersion=version, allowWatchBookmarks="true", **query):
            if event["type"] == "ERROR":
                return
            version = event["object"]["metadata"]["resourceVersion"]
            if event["type"] != "BOOKMARK":
                handle(event["type"], event["object"])
