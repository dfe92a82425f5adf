"""What the module `idle_gpu_info` does: find the pods that hold GPUs, and measure their use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._inventory.problems import Problems
from ..._kube.client import Client
from ..._kube.objects import Obj
from ..._metrics.prometheus import Prometheus
from .holders import read_holders
from .metrics import Window, read_histories
from .options import read_options
from .report import idle_report


def survey(given: dict[str, Any], connect: Callable[[], Client], problems: Problems) -> Obj:
    options = read_options(given, problems)
    prometheus = Prometheus(options, problems)
    window = Window.ending(prometheus.now(), options.window)
    pods = read_holders(connect(), options.namespaces, problems)
    histories = read_histories(prometheus, options, window) if pods else {}
    return idle_report(pods, histories, window, options, problems)
