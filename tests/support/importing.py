"""The samples to import, and the reading of what an import writes."""

import yaml

from tools.driver.ansible import ROOT

HAND_BUILT = ROOT / "tests/data/hand-built"
KAIWO = ROOT / "tests/data/kaiwo-queue-config.yaml"


class _Loader(yaml.SafeLoader):
    pass


_Loader.add_constructor("!unsafe", lambda _, node: node.value)


def variables_in(content):
    return yaml.load(content, _Loader)
