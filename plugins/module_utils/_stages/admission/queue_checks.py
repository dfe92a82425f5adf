"""The checks that work names a queue, and that the queue exists."""

from __future__ import annotations

from ..._kube.names import QUEUE_LABEL
from ..._policy import cel
from ..._policy.cel import NAME_A_QUEUE, QUEUES
from ..._policy.validating import Check


def queue_exists(unless: str = "false") -> Check:
    return Check(
        f"variables.queue == '' || {QUEUES}.exists(q, q in ['', variables.queue]) || {unless}",
        "The queue does not exist in this namespace.",
        cel.truncated(
            f"""'There is no queue "' + variables.queue + '" in the namespace ' + request.namespace
            + '. Its queues: ' + {QUEUES}.join(', ') + '.'"""
        ),
    )


def names_a_queue(holds: str, what: str, where: str = "'it'") -> Check:
    """`where` is CEL for the words that say what to label."""
    return Check(
        holds,
        f"Work in this namespace must name a queue, with the label {QUEUE_LABEL}.",
        cel.truncated(f"'This ' + request.kind.kind + ' {what} name a queue. Give ' + {where} + ' ' + {NAME_A_QUEUE}"),
    )
