"""The stage `admission`: policies that refuse work which bypasses the queues or could never run."""

from __future__ import annotations

from ..._cluster.reader import LIMITS_AND_POOL_RECORD, our_objects
from ..._engine.stage import StageDefinition
from ..._engine.stage_reader import StageReader
from ..._inventory.variables import POOLING, QUEUE_LISTS
from ..._kube.kinds import KNOWN_KINDS
from ..._policy.mutating import read_mutating_policies
from ..._policy.validating import BINDING, POLICY
from .default_checks import needs_mutating, read_for_defaults
from .plan import AdmissionFacts, plan_admission
from .pod_priorities import read_pod_priorities
from .steps import admission_steps
from .variables import ADMISSION_VARIABLES, AdmissionSettings

_KINDS = (KNOWN_KINDS[POLICY], KNOWN_KINDS[BINDING])


def _read(reader: StageReader) -> AdmissionFacts:
    reader.list_all([*our_objects(_KINDS), *LIMITS_AND_POOL_RECORD])
    mutating = read_mutating_policies(reader, needed=bool(needs_mutating(reader.settings)))
    return AdmissionFacts(None if reader.uninstalling else read_pod_priorities(reader), mutating)


ADMISSION = StageDefinition(
    name="admission",
    variables=ADMISSION_VARIABLES,
    settings=AdmissionSettings,
    shared_variables=(*POOLING, *QUEUE_LISTS, "strict_isolation", "node_overlays"),
    kinds=_KINDS,
    read=_read,
    observe=read_for_defaults,
    plan=plan_admission,
    steps=admission_steps,
)
