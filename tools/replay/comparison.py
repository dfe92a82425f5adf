"""Runs every trace on every set-up, each set-up in a sandbox of its own."""

import argparse
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tools.sandbox import Sandbox

from . import inventory, philly, reference, results
from .metrics import measure
from .model import Pool, Record, ReplayError, Trace
from .player import Player
from .reading import read_trace
from .rig import Rig
from .setups import REFERENCE, SETUPS
from .traces import Fitting


class Comparison:
    def __init__(self, options: argparse.Namespace) -> None:
        """Reads all files, so that a bad one is refused before any sandbox starts."""
        self._options = options
        self.runs = [run for path in options.merge for run in results.load(path)]
        self.failures: list[str] = []
        self._history = read_trace(options.trace) if options.trace else []
        self._philly = read_trace(options.philly, philly.COLUMNS) if options.philly and not options.trace else []
        self._nodes = inventory.read_nodes(options.nodes)
        self._variables = inventory.DEFAULT_VARIABLES
        if options.inventory:
            self._variables = inventory.read_variables(options.inventory, options.host)
        self._pool_name = options.pool or inventory.first_pool(self._variables)
        self._traces: list[Trace] = []
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._began = time.monotonic()

    @property
    def needs_kai(self) -> bool:
        return any(map(self._uses_kai, self._options.setups))

    def run(self) -> None:
        with ThreadPoolExecutor(self._options.parallel) as threads:
            try:
                list(threads.map(self._try_setup, self._options.setups))
            finally:
                self._stop.set()

    def _uses_kai(self, setup: str) -> bool:
        pools = inventory.declared_pools(SETUPS[setup].variables(self._variables, self._pool_name))
        return any(pool.get("scheduler") == "kai" for pool in pools)

    def _try_setup(self, setup: str) -> None:
        """One set-up's failure does not cost the others' runs."""
        try:
            self._run_setup(setup)
        except (ReplayError, TimeoutError) as error:
            self.failures.append(f"{setup}: {error}")
            self._say(f"{setup}: failed")

    def _run_setup(self, setup: str) -> None:
        self._say(f"{setup}: starting a sandbox and running site.yml")
        with (
            tempfile.TemporaryDirectory(prefix="gpufleet-replay-") as folder,
            Sandbox(folder, kai=self._uses_kai(setup), lean=True) as box,
        ):
            box.add_nodes(self._nodes)
            rig = Rig(box)
            rig.apply(SETUPS[setup], self._variables, self._pool_name)
            with self._lock:
                self._traces = self._traces or self._fit_traces(rig)
            for trace in self._traces * self._options.repeat:
                self._say(f"{setup}: {trace.name}, {len(trace.jobs)} jobs")
                self._add(setup, trace, rig.pool, Player(rig, trace, self._stop).play())

    def _fit_traces(self, rig: Rig) -> list[Trace]:
        """Only site.yml can tell the pool's size and quotas, so the first sandbox that is ready decides."""
        options = self._options
        fitting = Fitting(rig.pool, options.seconds, options.drain, [load / 100 for load in options.loads])
        traces = fitting.from_philly(self._philly, options.tuning) if self._philly else []
        if self._history:
            if options.inventory:
                # Read again, for the line of a team that the inventory lacks.
                read_trace(options.trace, teams=rig.pool.quotas)
            if unknown := {job.priority for job in self._history} - {"", *rig.priority_classes()}:
                raise ReplayError(f"{options.trace} has the priority {min(unknown)!r}, which the inventory lacks.")
            traces += fitting.from_history(options.trace.stem, self._history)
        traces += [trace for seed in options.seeds for trace in fitting.generated(seed)]
        earlier = [(run.trace, run.fingerprint) for run in self.runs]
        results.check_comparable(earlier + [(trace.name, trace.fingerprint(rig.pool)) for trace in traces])
        return traces

    def _add(self, setup: str, trace: Trace, pool: Pool, record: Record) -> None:
        if record.refusals:
            self._say(f"{setup}: the policies refused {len(record.refusals)} of the jobs. {record.refusals[0]}")
        with self._lock:
            for name, seen in ((setup, record), (REFERENCE, reference.simulate(trace, pool))):
                run = results.Run(name, trace.name, trace.fingerprint(pool), measure(seen, pool, trace.seconds))
                if run not in self.runs:
                    self.runs.append(run)
            if self._options.json:
                results.save(self._options.json, self.runs)

    def _say(self, text: str) -> None:
        sys.stderr.write(f"... {time.monotonic() - self._began:4.0f} s  {text}\n")
