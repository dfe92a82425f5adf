"""The step that has Helm install or upgrade Kueue, and what must precede it."""

from __future__ import annotations

import json
from collections.abc import Iterable

from ..._engine.changes import Change, Steps
from ..._engine.comparer import Comparer
from ..._engine.helm_steps import add_helm_call
from ..._engine.writes import Patch
from ..._kube.helm.ownership import HELM_LABEL, KEEP, is_in_release, ownership
from ..._kube.kinds import CRD
from ..._kube.objects import Obj, Ref, annotations_of, digest
from .helm import HelmPlan


def manifest_text(objects: Iterable[Obj]) -> str:
    """Return the objects as JSON documents. Helm and PyYAML disagree on what plain YAML words such as `y` mean."""
    return "".join(f"---\n{json.dumps(obj, indent=1, sort_keys=True)}\n" for obj in objects)


def is_recorded(helm: HelmPlan) -> bool:
    """Tell whether Helm's last revision is the wanted one, so that any difference is a hand edit."""
    history = helm.history
    return history.is_ours and history.is_deployed and history.manifest == manifest_text(helm.objects)


def add_helm_step(steps: Steps, helm: HelmPlan, comparer: Comparer) -> None:
    history, manifest = helm.history, manifest_text(helm.objects)
    # Helm refuses to go on after a run that was killed, until the record of that run is gone.
    steps.write(map(comparer.deleting, history.unfinished), shown=False)
    steps.write(_preparations(helm, comparer), shown=False)
    add_helm_call(steps, helm.chart, history, helm.values, digest(manifest), {}, manifest)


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
