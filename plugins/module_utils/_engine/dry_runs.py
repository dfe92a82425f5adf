"""Has the server validate the changed objects that the plan cannot check itself."""

from __future__ import annotations

from collections.abc import Iterable

from .._kube.client import ApiError, Client
from .._kube.objects import Ref
from .._stages.autoscaling.read import EXOSTELLAR_KINDS
from .._stages.kai.api import CONFIG
from .changes import Change
from .context import Context


def check_by_dry_run(client: Client, context: Context, changes: Iterable[Change]) -> None:
    for change in changes:
        if change.write.get("op") != "apply" or not (place := _source(context, change.ref)):
            continue
        try:
            client.apply(change.write["path"], change.write["body"], dry_run=True)
        except ApiError as error:
            if error.status == 403 and "cannot " in error.detail:
                context.problems.warn(f"The server has not validated {change.ref}, for lack of the right to write it.")
            elif error.status in (400, 403, 404, 422) or error.is_about_schema:
                context.problems.error(place, f"the server refuses {change.ref}: {error.detail.rstrip('.')}.")
            else:
                raise


def _source(context: Context, ref: Ref) -> str | None:
    """Where the object's unchecked content comes from, if it has any."""
    settings, release, history = context.settings, context.snapshot.kai_release, context.snapshot.kai_history
    if ref.kind in EXOSTELLAR_KINDS:
        return next(f"{pool.place}.autoscale" for pool in settings.pools if pool.name == ref.name)
    # Another release of the chart brings another CRD.
    if ref == CONFIG and settings.kai_helm_values and release and history and history.chart_version == release.version:
        return "gpufleet_kai_helm_values"
    return None
