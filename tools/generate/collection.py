"""What the collection says about itself."""

from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[2]


def read_yaml(path: str) -> Any:
    return yaml.safe_load((ROOT / path).read_text())


GALAXY = read_yaml("galaxy.yml")
NAME = f"{GALAXY['namespace']}.{GALAXY['name']}"
ROLES = sorted(path.parents[1].name for path in ROOT.glob("roles/*/tasks/main.yml"))
# Galaxy shows a README without the files around it, so a relative link would lead nowhere.
FILES_URL = f"{GALAXY['repository']}/blob/main/"
OLDEST_CORE = ".".join(read_yaml("meta/runtime.yml")["requires_ansible"].removeprefix(">=").split(".")[:2])
