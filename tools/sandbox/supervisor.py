"""The process that owns one sandbox. `Sandbox.start` runs it."""

import logging
import os
import shutil
import signal
import sys
import threading
from pathlib import Path

from . import authorizer, control, karpenter, kubelet, operators, ports
from .api import Object
from .control_plane import ControlPlane
from .errors import SandboxError
from .kai_container import KaiContainer, is_kai
from .kai_kubelet import KaiKubelet
from .kueue_deployment import KueueDeployment
from .kueue_process import KueueProcess
from .processes import Processes
from .settings import ADMIN, TESTER, Layout, Settings, write_json
from .tunnel import Tunnel

log = logging.getLogger("supervisor")


def main(directory: str, lifetime: str) -> int:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    layout = Layout(Path(directory))
    os.chdir(layout.run)
    settings = Settings.load(layout.settings)
    processes = Processes(layout, settings.lean)

    def stop_on_signal(*_: object) -> None:
        # From another thread, because this one may hold the event's lock.
        threading.Thread(target=processes.stopping.set).start()

    def stop_with_parent() -> None:
        # The pipe closes however the parent dies, and whichever of its threads started us.
        os.read(0, 1)
        processes.stopping.set()

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, stop_on_signal)
    if lifetime == "attached":
        threading.Thread(target=stop_with_parent, daemon=True).start()
    try:
        _start(layout, settings, processes)
        log.info("Ready")
        # With a timeout, because a signal that lands on another thread does not wake this one.
        while not processes.stopping.wait(0.5):
            pass
    except (SandboxError, TimeoutError) as error:
        processes.failure = str(error)
    finally:
        logging.disable(logging.WARNING)  # Every watch is about to break.
        processes.kill_all()
        layout.summary.unlink(missing_ok=True)
        shutil.rmtree(layout.etcd_data, ignore_errors=True)
    if processes.failure:
        log.error("%s", processes.failure)
    return 1 if processes.failure else 0


def _start(layout: Layout, settings: Settings, processes: Processes) -> None:
    plane = ControlPlane(layout, settings, processes)
    kueue = KueueProcess(layout, settings, plane, processes)
    deployment = KueueDeployment(plane.api, kueue, settings.visibility)
    kai = KaiKubelet(plane.api, lambda pod: KaiContainer(pod, layout, settings, plane, processes))
    tunnel = Tunnel(kueue.routes, kai.dial if settings.kai else None)

    def status(_: Object) -> Object:
        pids = {"supervisor": os.getpid(), **processes.pids()}
        return {"pids": pids, "kueue_starts": kueue.starts, "kueue_ready": deployment.ready}

    control_port = ports.reserve()
    control.serve(
        control_port,
        {
            "/authorize": authorizer.review,
            "/status": status,
            "/hold": lambda _: deployment.hold(),
            "/release": lambda _: deployment.release(),
        },
    )
    plane.start(f"http://127.0.0.1:{control_port}/authorize")
    tunnel.start(plane.api)
    if settings.kubelet:
        kubelet.start(plane.api, started_elsewhere=lambda pod: settings.kai and is_kai(pod))
    if settings.kueue:
        deployment.start()
    operators.start(settings.operators, layout, plane, processes)
    if settings.karpenter:
        karpenter.start(layout, settings, plane, processes)
    if settings.kai:
        kai.start()
    plane.wait_for_controllers()
    write_json(
        layout.state,
        {
            "server": plane.server,
            "admin_token": plane.tokens[ADMIN],
            "tester_token": plane.tokens[TESTER],
            "control_port": control_port,
            "kueue_metrics_port": kueue.ports["metrics"],
        },
    )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
