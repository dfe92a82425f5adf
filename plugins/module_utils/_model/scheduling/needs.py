"""The objects of its namespace without which a pod cannot start."""

from __future__ import annotations

from collections.abc import Iterator

from ..._kube.objects import Obj, dig

# A kind and a name.
Need = tuple[str, str]

# Kubernetes makes these in every namespace.
_ALWAYS_THERE = {("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")}
_KINDS = {
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), "Secret"),
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap"),
    "persistentVolumeClaim": "PersistentVolumeClaim",
}


def needs_of(spec: Obj) -> tuple[Need, ...]:
    """Leave out what is optional, and image pull secrets, without which a kubelet still tries."""
    needs = {("ServiceAccount", spec.get("serviceAccountName") or spec.get("serviceAccount") or "default")}
    for source in _sources(spec):
        for field in source.keys() & _KINDS.keys():
            reference = source[field] or {}
            name = reference.get("name") or reference.get("secretName") or reference.get("claimName")
            if name and not reference.get("optional"):
                needs.add((_KINDS[field], name))
    return tuple(sorted(needs - _ALWAYS_THERE))


def _sources(spec: Obj) -> Iterator[Obj]:
    containers = [*(spec.get("initContainers") or []), *(spec.get("containers") or [])]
    used = {
        use["name"] for c in containers for field in ("volumeMounts", "volumeDevices") for use in c.get(field) or []
    }
    for volume in spec.get("volumes") or []:
        # A kubelet skips a volume that no container uses, but the scheduler waits for every claim.
        if volume["name"] in used or "persistentVolumeClaim" in volume:
            yield volume
            yield from dig(volume, "projected", "sources") or []
    for container in containers:
        yield from container.get("envFrom") or []
        yield from (variable.get("valueFrom") or {} for variable in container.get("env") or [])
