"""Every type that a step can consist of. The module `apply` imports this, and so none of the planners."""

from __future__ import annotations

from .._engine.encoding import decode
from .._engine.execute import Step, Writes
from .._engine.helm_call import HelmCall
from .._engine.waits import WaitForWebhook, WaitUntilGone, WaitUntilReady
from .._engine.writes import Apply, Delete, EnsureNamespace, Patch
from .._guards.vacating import RequireIdle, Vacating, WaitUntilDrained
from .._kube.helm.chart import Chart
from .._kube.kinds import KindInfo
from .._kube.packing import unpack
from .._multikueue.leaving import StopCopies, WaitUntilRecalled
from .._multikueue.tokens import IssueToken
from .admission.in_force import WaitUntilInForce
from .autoscaling.node_replacement import NodeDisruption, RequireSparedNodes
from .install.restart_hold import (
    EndOfReshaping,
    HoldQueues,
    ReleaseQueues,
    RemoveProbe,
    RestartKueue,
    WaitForPriorities,
    WaitUntilQueuesLoaded,
)
from .install.started_work import MarkWorkStarted, RecountPlacedWork
from .kai.services import AnnotateServices
from .kai.work import RequireIdleQueues
from .schedule.idle_steps import MarkIdleJob, RecordStops

STEP_TYPES = (
    *(Writes, Apply, Delete, EnsureNamespace, Patch, HelmCall, Chart),
    *(WaitUntilReady, WaitUntilGone, WaitForWebhook, RequireIdle, WaitUntilDrained, KindInfo, Vacating),
    *(AnnotateServices, RequireIdleQueues, RequireSparedNodes, NodeDisruption, WaitUntilInForce, MarkWorkStarted),
    *(HoldQueues, EndOfReshaping, RestartKueue, WaitUntilQueuesLoaded, RecountPlacedWork, RemoveProbe, ReleaseQueues),
    *(IssueToken, StopCopies, WaitUntilRecalled, MarkIdleJob, RecordStops, WaitForPriorities),
)


def unpack_steps(packed: str) -> list[Step]:
    steps: list[Step] = decode(unpack(packed), {each.__name__: each for each in STEP_TYPES})
    return steps
