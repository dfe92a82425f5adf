"""Which namespaces the policies apply to, and in which mode."""

from __future__ import annotations

from ..._engine.context import Context
from ..._kube.names import MODE_LABEL
from ..._kube.objects import Objects, is_terminating, labels_of, stage_of
from ..._model.namespaces import listed_namespaces
from ..._policy.validating import ACTIONS
from .variables import AdmissionSettings


def live_modes(context: Context) -> dict[str, str]:
    return {
        namespace["metadata"]["name"]: mode
        for namespace in context.cluster.objects.of("Namespace")
        if (mode := labels_of(namespace).get(MODE_LABEL, "")) in ACTIONS and not is_terminating(namespace)
    }


def planned_modes(context: Context, after: Objects) -> dict[str, str]:
    """Return each namespace's admission mode. One that holds only other people's LocalQueues gets no policy."""
    settings, default = context.settings, context.settings.of(AdmissionSettings).admission_mode
    modes = {q["metadata"]["namespace"]: default for q in after.of("LocalQueue") if stage_of(q)}
    if not settings.prune and default != "disabled":
        # What the inventory no longer lists stays as it is.
        listed = listed_namespaces(settings)
        modes = {name: mode for name, mode in modes.items() if name in listed}
        modes.update({name: mode for name, mode in live_modes(context).items() if name not in listed})
    for team in settings.teams:
        if team.admission_mode:
            modes.update({name: team.admission_mode for name in team.namespaces if name in modes})
    leaving = {obj["metadata"]["name"] for obj in after.of("Namespace") if is_terminating(obj)}
    return {name: mode for name, mode in sorted(modes.items()) if mode in ACTIONS and name not in leaving}
