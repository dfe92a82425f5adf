"""The steps that have Helm install or upgrade KAI."""

from __future__ import annotations

from ..._engine.changes import Change, Steps
from ..._engine.comparison import Comparison
from ..._engine.context import Context
from ..._engine.helm_call import HelmCall
from ..._engine.helm_steps import add_helm_call
from ..._engine.writes import Patch
from ..._inventory.wording import join_truncated
from ..._kube.helm.history import KEEP, MARKER_VALUE, HelmHistory, in_release, is_in_release
from ..._kube.objects import Obj, Ref, dig, digest
from ..._kube.readiness import not_rolled_out
from .read import KaiRelease


def add_kai_install(
    comparison: Comparison, steps: Steps, release: KaiRelease, history: HelmHistory, operator: Obj | None
) -> None:
    context, comparer = comparison.context, comparison.comparer
    made_once = [obj for obj in release.objects if _is_made_once(obj, history)]
    objects = [obj for obj in release.objects if obj not in made_once]
    _check_clashes(context, objects, history)
    content = digest([objects, release.config, release.values])
    changes = comparer.objects(in_release(obj, history) for obj in objects)
    if history.is_deployed and dig(history.values, MARKER_VALUE, "manifest") == content:
        steps.write(changes)
    else:
        steps.write(map(comparer.deleting, history.unfinished), shown=False)
        present = [ref for obj in made_once if (ref := Ref.of(obj)) in comparer.live]
        kept = (Change("update", ref, None, None, Patch(comparer.path(ref), annotations=KEEP)) for ref in present)
        steps.write(kept, shown=False)
        add_helm_call(steps, HelmCall(release.chart, history.name, history.namespace, release.values), history, content)
        # Helm patches from its own records, and so can miss a hand edit.
        steps.write((change for change in changes if change.action == "update"), shown=False)
        new = [obj for obj in (*release.crds, *made_once) if Ref.of(obj) not in comparer.live]
        steps.changes += [*comparer.objects(new), *changes]
        crds = comparer.kinds["CustomResourceDefinition"]
        steps.wait_until_ready("KAI's CRDs to be established", crds, map(Ref.of, release.crds))
    if context.settings.wait and (steps.changes or not operator or not_rolled_out(operator)):
        refs = [Ref.of(obj) for obj in objects if obj["kind"] == "Deployment"]
        steps.wait_until_ready("KAI's operator to roll out", comparer.kinds["Deployment"], refs)


def _is_made_once(obj: Obj, history: HelmHistory) -> bool:
    """Tell whether the chart renders the object only while the cluster lacks it, so that an upgrade would delete it."""
    ref = Ref.of(obj)
    return ref.kind == "Namespace" or (ref.kind == "ServiceAccount" and ref.namespace != history.namespace)


def _check_clashes(context: Context, objects: list[Obj], history: HelmHistory) -> None:
    """Refuse chart objects that someone else has made.

    Helm would fail only after the pool had been taken from Kueue.
    """
    found = (context.cluster.objects.get(Ref.of(obj)) for obj in objects)
    if clashes := sorted(Ref.of(live) for live in found if live and not is_in_release(live, history)):
        remedy = "Remove them first."
        if all(ref.kind == "PriorityClass" for ref in clashes):
            remedy = "Set defaultPriorityClasses.enabled to false in gpufleet_kai_helm_values."
        cause = f"KAI's chart would make {join_truncated(map(str, clashes), 10)}, which someone else has made. {remedy}"
        context.problems.error("gpufleet_kai_chart", cause)
