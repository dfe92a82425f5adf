"""Works out which Kueue a cluster has after a run."""

from __future__ import annotations

from dataclasses import replace

from ..._cluster.cluster import Cluster
from ..._inventory.problems import Problems
from ..._inventory.settings import Settings
from ..._kube.kinds import CRD
from ..._kube.kueue_api import KueueApi
from ..._kube.objects import Obj, dig, merged
from ..._model.kueue import Kueue, flag_gates
from ..._model.releases import PREEMPTORS_FIRST_GATE, can_put_preemptors_first
from .frameworks import with_frameworks
from .kueue_config import controller_config, with_needs
from .release import Release
from .variables import InstallSettings


def target_kueue(
    settings: Settings, cluster: Cluster, release: Release | None, needed: Obj, problems: Problems
) -> Kueue:
    """`release` is None unless the run installs it, and `needed` is what the stages need in the Configuration."""
    own, kueue = settings.of(InstallSettings), cluster.kueue
    if release:
        # Kueue does not start with gates both in its arguments and in its Configuration.
        if can_put_preemptors_first(release.version) and not flag_gates(release.deployment):
            needed = merged(needed, {"featureGates": {PREEMPTORS_FIRST_GATE: True}})
        base = with_frameworks(with_needs(release.config, needed, release.version), release.added_frameworks)
        config = controller_config(base, own.kueue_config, release.version, release.namespace, problems)
        crds = [obj for obj in release.objects if obj["kind"] == CRD]
        kueue = Kueue(KueueApi.from_crds(crds), release.version, config, release.deployment)
    spelt = with_needs({"apiVersion": dig(kueue.config, "apiVersion")}, needed, kueue.version)
    return replace(kueue, is_external=own.is_external, needed_config=spelt)
