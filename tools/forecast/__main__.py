"""`make forecast`: how often the model of Kueue's scheduler decides as the real one does, and how fast it is."""

import argparse
import gc
import pickle
from itertools import product
from pathlib import Path

from .comparison import Event, play
from .score import Score
from .speed import forecast_seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.forecast", description=__doc__)
    parser.add_argument("--events", type=int, default=5000, help="half of them with fair sharing")
    parser.add_argument("--worlds", type=int, default=40, help="small clusters that run side by side")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workloads", type=int, nargs="*", default=[5000, 20_000, 50_000], help="to time a forecast")
    parser.add_argument("--keep", type=Path, help="a file for the pickled events, to look into differences")
    options, events = parser.parse_args(), list[Event]()
    for is_fair in (False, True) if options.events else ():
        played, restless = play(options.events // 2, options.worlds, options.seed + is_fair, is_fair)
        print(f"\nFair sharing {'on' if is_fair else 'off'}. Kueue never came to rest in {restless} worlds.")
        for has_turns in (False, True):
            print(f"In worlds where users take {'' if has_turns else 'no '}turns:")
            print(Score.of([event for event in played if event.world.has_turns == has_turns]))
        events += played
        if options.keep:
            options.keep.write_bytes(pickle.dumps(events))
    # As in a run of the collection.
    gc.disable()
    for size, is_fair, places in product(options.workloads, (False, True), (False, True)):
        seconds, running, exposed = forecast_seconds(size, is_fair, places)
        print(
            f"{size:,} Workloads, {running:,} running, fair sharing {'on' if is_fair else 'off'}, placement "
            f"{'nodes' if places else 'quota'}: {seconds:.1f} s, {sum(bool(e.evicted_by) for e in exposed)} evictions"
        )


main()
