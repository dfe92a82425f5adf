"""The manual's pages, and the YAML examples in them."""

import re
from typing import NamedTuple

import yaml

from tools.driver.ansible import ROOT

PAGES = sorted([ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md"), *ROOT.glob("roles/*/README.md")])


class Example(NamedTuple):
    page: str
    number: int
    value: object

    def __str__(self):
        return f"{self.page}-{self.number}"

    @property
    def kind(self):
        """Each kind has a test. An example of no kind fails one."""
        if self.page.startswith("roles/"):
            return "role"
        if kind := {"jobs": "job kind", "members": "job of a member"}.get(self.page):
            return kind
        if isinstance(self.value, list):
            return "playbook"
        for prefix, kind in (("gpufleet_", "variables"), ("kueue_awx_", "awx")):
            if all(key.startswith(prefix) for key in self.value):
                return kind
        marks = {"apiVersion": "job", "gpu_clusters": "inventory", "module_defaults": "play keywords"}
        return marks.get(next(iter(self.value)))


def _page_name(page):
    return f"roles/{page.parent.name}" if page.parents[1] == ROOT / "roles" else page.stem


EXAMPLES = [
    Example(_page_name(page), number, yaml.safe_load(text))
    for page in PAGES
    for number, text in enumerate(re.findall(r"```ya?ml\n(.*?)```", page.read_text(), re.DOTALL), 1)
]


def examples(kind):
    return [example for example in EXAMPLES if example.kind == kind]


def recipe(heading, page="organisation"):
    """The first example under a heading."""
    section = (ROOT / f"docs/{page}.md").read_text().partition(f"\n## {heading}\n")[2]
    return yaml.safe_load(re.search(r"```yaml\n(.*?)```", section, re.DOTALL)[1])
