"""The supervisor's child processes, none of which outlives it."""

import ctypes
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from .errors import SandboxError
from .settings import Layout

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl
# Less garbage collection, as the cores run out long before the memory.
_GO = {"GOGC": "400", "GOMEMLIMIT": "6GiB"}
# No threads that spin while they look for work.
_LEAN_GO = {**_GO, "GOMAXPROCS": "1"}

Process = subprocess.Popen[bytes]


class Processes:
    def __init__(self, layout: Layout, lean: bool = False) -> None:
        self._layout = layout
        self._env = _LEAN_GO if lean else _GO
        self._running: dict[str, Process] = {}
        self._lock = threading.Lock()
        self._closed = False
        self.failure: str | None = None
        self.stopping = threading.Event()

    def start(
        self,
        name: str,
        command: Sequence[str | Path],
        cwd: Path | None = None,
        on_exit: Callable[[], None] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Process:
        """Start a child. Without `on_exit`, its exit stops the sandbox.

        The kernel kills it when the calling thread ends, so call this from one that lasts.
        """
        supervisor = os.getpid()

        def die_with_supervisor() -> None:
            _prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
            if os.getppid() != supervisor:
                os._exit(1)

        with self._lock, (self._layout.logs / f"{name}.log").open("ab") as log:
            if self._closed:
                raise SandboxError("The sandbox is stopping")
            process = self._running[name] = subprocess.Popen(
                command,
                cwd=cwd or self._layout.run,
                # No proxy, kubeconfig or ETCD_* setting of the user's may reach it.
                env={"HOME": str(self._layout.run), "PATH": os.defpath, **self._env, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=die_with_supervisor,
            )

        def reap() -> None:
            status = process.wait()
            if on_exit:
                on_exit()
            elif not self._closed:
                self.failure = self.failure or f"{name} exited with status {status}"
                self.stopping.set()

        threading.Thread(target=reap, daemon=True).start()
        return process

    def pids(self) -> dict[str, int]:
        with self._lock:
            return {name: process.pid for name, process in self._running.items() if process.returncode is None}

    def kill_all(self) -> None:
        """Nothing here is worth a graceful shutdown, which takes the API server many seconds."""
        with self._lock:
            self._closed = True
        for process in self._running.values():
            process.kill()
        for process in self._running.values():
            process.wait()
