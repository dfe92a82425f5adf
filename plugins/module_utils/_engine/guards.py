"""Changes that need consent in gpufleet_allow."""

from __future__ import annotations

from collections.abc import Iterable

from .._inventory.problems import Problems
from .._inventory.wording import join_truncated
from .._kube.objects import Obj, Objects, Ref, is_ours, labels_of


def check_adoption(stage: str, desired: Iterable[Obj], live: Objects, problems: Problems) -> None:
    existing = [found for obj in desired if obj["kind"] != "Namespace" and (found := live.get(Ref.of(obj)))]
    foreign = sorted((obj for obj in existing if not is_ours(obj)), key=lambda obj: obj["kind"] != "Deployment")
    if not foreign:
        return
    names = join_truncated((str(Ref.of(obj)) for obj in foreign), 3 if stage == "install" else 20)
    if stage == "install":
        by_helm = any(labels_of(obj).get("app.kubernetes.io/managed-by") == "Helm" for obj in foreign)
        problems.error(
            "gpufleet_kueue_install",
            f"{'Helm' if by_helm else 'someone else'} has installed Kueue ({names}). To leave it alone, set this "
            "variable to external. To take it over, with the configuration of this inventory, add `adopt` to "
            "gpufleet_allow.",
            consent="adopt",
        )
    else:
        problems.error(
            names,
            f"{'exists' if len(foreign) == 1 else 'exist'} already, not made by gpufleet's site.yml. "
            "Choose another name, or add `adopt` to gpufleet_allow to take over.",
            consent="adopt",
        )


def check_replacement(immutable_fields: dict[Ref, list[str]], problems: Problems) -> None:
    for ref, fields in immutable_fields.items():
        problems.error(
            str(ref),
            f"{join_truncated(fields)} is immutable, so the object must be deleted and made again. "
            "To allow that, add `replace` to gpufleet_allow.",
            consent="replace",
        )
