"""Has the server validate changed objects for which no schema is public."""

from __future__ import annotations

from collections.abc import Iterable

from .._api.client import ApiError, Client
from .._compare.changes import Change
from .._core.problems import Problems
from .._snapshot.neighbours import EXOSTELLAR_KINDS
from .._validate.settings import Settings


def check_by_dry_run(client: Client, settings: Settings, changes: Iterable[Change], problems: Problems) -> None:
    places = {pool.name: f"{pool.place}.autoscale" for pool in settings.pools}
    for change in changes:
        if change.ref.kind not in EXOSTELLAR_KINDS or change.write.get("op") != "apply":
            continue
        try:
            client.apply(change.write["path"], change.write["body"], dry_run=True)
        except ApiError as error:
            if error.status == 403 and "cannot " in error.detail:
                problems.warn(f"The server has not validated {change.ref}, for lack of the right to write it.")
            elif error.status in (400, 403, 404, 422) or error.is_about_schema:
                problems.error(places[change.ref.name], f"the server refuses {change.ref}: {error.detail.rstrip('.')}.")
            else:
                raise
