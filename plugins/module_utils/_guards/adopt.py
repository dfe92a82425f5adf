"""The consent `adopt`: a run would take over objects that someone else has made."""

from __future__ import annotations

from collections.abc import Iterable

from .._inventory.problems import Risk
from .._inventory.wording import join_truncated
from .._kube.names import MANAGED_BY_LABEL
from .._kube.objects import Obj, Objects, Ref, is_ours, labels_of

LEAVE_OR_ADOPT_KUEUE = (
    "To leave it alone, set this variable to external. To take it over, with the configuration of this "
    "inventory, add `adopt` to gpufleet_allow."
)


def adoptions(stage: str, desired: Iterable[Obj], live: Objects) -> list[Risk]:
    existing = [found for obj in desired if obj["kind"] != "Namespace" and (found := live.get(Ref.of(obj)))]
    foreign = sorted((obj for obj in existing if not is_ours(obj)), key=lambda obj: obj["kind"] != "Deployment")
    if not foreign:
        return []
    names = join_truncated((str(Ref.of(obj)) for obj in foreign), 3 if stage == "install" else 20)
    if stage == "install":
        who = "Helm" if any(labels_of(obj).get(MANAGED_BY_LABEL) == "Helm" for obj in foreign) else "someone else"
        return [Risk("adopt", "gpufleet_kueue_install", f"{who} has installed Kueue ({names}). {LEAVE_OR_ADOPT_KUEUE}")]
    cause = f"{'exists' if len(foreign) == 1 else 'exist'} already, not made by gpufleet's site.yml."
    return [Risk("adopt", names, f"{cause} Choose another name, or add `adopt` to gpufleet_allow to take over.")]
