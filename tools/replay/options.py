"""The command line."""

import argparse
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from .setups import SETUPS


def parse(arguments: Sequence[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m tools.replay", description="Replay job traces on real schedulers. See docs/replay.md."
    )
    add = parser.add_argument
    philly = os.environ.get("GPUFLEET_PHILLY") or None
    add("--philly", type=Path, default=philly, metavar="CSV", help="the Philly trace; default: $GPUFLEET_PHILLY")
    add("--trace", type=Path, metavar="CSV", help="your own trace, in place of the Philly trace and the generator")
    add("--tuning", action="store_true", help="use the windows and the seed that are set aside for tuning")
    add("--seeds", type=int, nargs="*", metavar="N", help="of the generator; default: 1, or 101 with --tuning")
    add("--loads", type=_within(1, 500), nargs="+", default=[], metavar="PERCENT", help="scale traces to these loads")
    add("--seconds", type=_within(10, 86400), default=120, help="how long jobs arrive; default: %(default)s")
    add("--drain", type=_within(0, 86400), default=50, help="how long waiting jobs get after that; default: 50")
    add("--inventory", type=Path, help="default: four equal teams")
    add("--host", help="the inventory's cluster, if it has several")
    add("--pool", help="the pool that the jobs run in; default: the inventory's first")
    add("--nodes", default="8x8", help="NODESxGPUS, or a file from `kubectl get nodes -o yaml`; default: %(default)s")
    add("--setups", choices=SETUPS, nargs="*", help="default: old manual new kai, or with --inventory, inventory")
    add("--repeat", type=_within(1, 100), default=1, help="runs of each trace; default: %(default)s")
    add("--parallel", type=_within(1, 16), default=4, help="sandboxes side by side; default: %(default)s")
    add("--json", type=Path, metavar="FILE", help="write the results there, after each run")
    add("--merge", type=Path, nargs="+", default=[], metavar="FILE", help="add the runs of earlier --json files")
    options = parser.parse_args(arguments)
    if options.setups is None:
        options.setups = ["inventory"] if options.inventory else ["old", "manual", "new", "kai"]
    options.setups = list(dict.fromkeys(options.setups))
    if options.seeds is None:
        options.seeds = [] if options.trace else [101 if options.tuning else 1]
    if not options.setups and not options.merge:
        parser.error("--setups can be empty only with --merge")
    if not (options.seeds or options.trace or options.philly):
        parser.error("--seeds can be empty only with --philly or --trace")
    if options.json and (options.json.is_dir() or not options.json.parent.is_dir()):
        parser.error(f"--json needs a file in an existing folder, not {options.json}")
    return options


def _within(least: int, most: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text} is not from {least} to {most}")
        return int(text)

    return whole_number
