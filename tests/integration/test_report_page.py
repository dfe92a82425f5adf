"""The report's page in a real browser."""

from random import Random

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.report.page import OPEN_TEAMS, sheet_page

from tests.support.browser import measure
from tests.support.busy import HOSTILE, many_teams, sheet, three_teams

FACTS = """page => {
  const all = (selector, root = page) => Array.from(root.querySelectorAll(selector));
  const box = element => element.getBoundingClientRect(), root = page.documentElement;
  const grey = colour => colour.match(/\\d+/g).slice(0, 3).reduce((sum, part) => sum + +part, 0) / 3;
  const body = page.defaultView.getComputedStyle(page.body), row = page.querySelector('#pool-1 tbody tr');
  const facts = {
    paper: grey(body.backgroundColor), ink: grey(body.color), text: page.body.innerText,
    active: all('script, img, iframe, [src], [onerror]').length,
    fetched: page.defaultView.performance.getEntriesByType('resource').length,
    open: all('#pool-1 > .scroll tbody tr').length, teams: all('#pool-1 tbody tr').length,
    bar: Object.fromEntries(all('i', row).map(part => [part.className, box(part).width])),
  };
  all('details').forEach(folded => folded.open = true);
  const spilling = all('td, th, h1, h2, li').filter(cell => cell.scrollWidth > cell.clientWidth + 1);
  return {...facts, sideways: root.scrollWidth > root.clientWidth, spilling: spilling.map(cell => cell.innerText)};
}"""


@pytest.mark.parametrize("dark", [False, True])
def test_the_page_is_legible_and_inert(tmp_path, dark):
    few, many = tmp_path / "few.html", tmp_path / "many.html"
    few.write_text(sheet_page({**sheet(three_teams()), "notes": ["</li><script>x()</script>"]}, HOSTILE))
    many.write_text(sheet_page(sheet(many_teams(200, 600, Random(1))), "large"))
    views = measure([(few, 1200), (many, 1200), (few, 390), (many, 390)], FACTS, dark=dark)

    for view in views:
        assert (view["active"], view["fetched"], view["sideways"], view["spilling"]) == (0, 0, False, [])
        assert (view["ink"] - view["paper"] if dark else view["paper"] - view["ink"]) > 150
    assert [(view["open"], view["teams"]) for view in views[:2]] == [(3, 3), (OPEN_TEAMS, 200)]
    assert "<img src=x onerror=alert(1)>" in views[0]["text"]
    assert "</li><script>x()</script>" in views[0]["text"]
    # vision is owed 32, borrows 8 and waits for 16.
    bar = views[0]["bar"]
    drawn = [32 * bar[part] / bar["quota"] for part in ("own", "borrowed", "waiting")]
    assert drawn == pytest.approx([32, 8, 16], abs=0.3)
