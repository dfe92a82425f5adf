"""`make replay`: compares set-ups on job traces, in compressed time."""

import sys

from tools.sandbox import SandboxError, programs
from tools.sandbox.isolation import require_isolation, run_isolated

from . import options, report, results
from .comparison import Comparison
from .model import ReplayError


def isolate() -> None:
    """KAI listens on every interface, so start again in a network that has only loopback."""
    try:
        require_isolation("KAI")
    except SandboxError:
        # Nothing can be downloaded in there.
        for name in ("etcd", "kube-apiserver", "kubectl", "helm"):
            programs.binary(name)
        programs.kueue_binary()
        programs.kueue_release()
        programs.kai_binary("operator")
        programs.kai_chart()
        run_isolated([sys.executable, "-m", "tools.replay", *sys.argv[1:]])


def main() -> int:
    given = options.parse()
    try:
        comparison = Comparison(given)
        if comparison.needs_kai:
            isolate()
        comparison.run()
        if comparison.runs:
            print(report.render(results.group(comparison.runs)))
            if given.json:
                results.save(given.json, comparison.runs)
    except (ReplayError, SandboxError) as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    for failure in comparison.failures:
        print(failure, file=sys.stderr)
    return 1 if comparison.failures else 0


if __name__ == "__main__":
    sys.exit(main())
