"""Has the server validate the changed objects that the plan cannot check itself."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from .._inventory.problems import Problems
from .._kube.client import ApiError, Client
from .._kube.objects import Ref
from .changes import Change
from .writes import Apply


def check_by_dry_run(client: Client, sources: Mapping[Ref, str], changes: Iterable[Change], problems: Problems) -> None:
    for change in changes:
        if not isinstance(change.write, Apply) or not (path := sources.get(change.ref)):
            continue
        try:
            client.apply(change.write.path, change.write.body, dry_run=True)
        except ApiError as error:
            if error.status == 403 and "cannot " in error.detail:
                problems.warn(f"The server has not validated {change.ref}, for lack of the right to write it.")
            elif error.status in (400, 403, 404, 422) or error.is_about_schema:
                problems.error(path, f"the server refuses {change.ref}: {error.detail.rstrip('.')}.")
            else:
                raise
