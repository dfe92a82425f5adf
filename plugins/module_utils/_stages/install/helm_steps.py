"""The step that has Helm install or upgrade Kueue, and what must precede it."""

from __future__ import annotations

from collections.abc import Iterable

from ..._engine.changes import Change, Steps
from ..._engine.comparer import Comparer
from ..._engine.helm_call import HelmCall
from ..._engine.helm_steps import add_helm_call
from ..._engine.writes import Patch
from ..._kube.helm.history import HELM_LABEL, KEEP, is_in_release, ownership
from ..._kube.kinds import CRD
from ..._kube.objects import Obj, Ref, annotations_of, digest
from .helm import HelmPlan


def is_recorded(helm: HelmPlan) -> bool:
    """Tell whether Helm's last revision is the wanted one, so that any difference is a hand edit."""
    history = helm.history
    return history.is_ours and history.is_deployed and _content(history.objects) == _content(helm.objects)


def _content(objects: list[Obj]) -> str:
    # Helm records the objects in an order of its own.
    return digest(sorted(objects, key=Ref.of))


def add_helm_step(steps: Steps, helm: HelmPlan, comparer: Comparer) -> None:
    history = helm.history
    # Helm refuses to go on after a run that was killed, until the record of that run is gone.
    steps.write(map(comparer.deleting, history.unfinished), shown=False)
    steps.write(_preparations(helm, comparer), shown=False)
    # The chart scopes only some of the webhooks, and protects no CRD. So Helm installs the objects as planned.
    version = helm.version or "v0.0.0"
    metadata = {"apiVersion": "v2", "name": "kueue", "version": version.removeprefix("v"), "appVersion": version}
    call = HelmCall(helm.chart, history.name, history.namespace, helm.values, helm.objects, metadata)
    add_helm_call(steps, call, history, _content(helm.objects))


def _preparations(helm: HelmPlan, comparer: Comparer) -> Iterable[Change]:
    """Yield the patches that must precede Helm.

    Helm adopts only objects with its label and annotations, and would delete a CRD that the new chart lacks.
    """
    wanted = {Ref.of(obj) for obj in helm.objects}
    for live in comparer.live:
        ref, is_helms = Ref.of(live), is_in_release(live, helm.history)
        if ref in wanted and not is_helms:
            yield Change("update", ref, None, None, Patch(comparer.path(ref), HELM_LABEL, ownership(helm.history)))
        elif ref not in wanted and ref.kind == CRD and is_helms and not KEEP.items() <= annotations_of(live).items():
            yield Change("update", ref, None, None, Patch(comparer.path(ref), annotations=KEEP))
