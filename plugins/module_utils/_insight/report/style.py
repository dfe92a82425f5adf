"""The page's style sheet. Colours differ in lightness or pattern too, for readers who cannot tell their hues."""

from __future__ import annotations

STYLE = """
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2028; --soft: #566070; --rule: #dde1e7;
  --use: #1f63c6; --borrow: #e8930c; --promise: #a3c4f3; --rest: #dfe2e7; --down: #c0342b; --over: #7b8594;
  --outside: #8a4fc2; }
@media (prefers-color-scheme: dark) { :root { --page: #12151a; --card: #1c2129; --ink: #e8ebf0; --soft: #a3adbb;
  --rule: #333b47; --use: #7db4ff; --borrow: #f2b13d; --promise: #38629e; --rest: #3d4552; --down: #ff7d73;
  --outside: #bf92ee; } }
* { box-sizing: border-box; print-color-adjust: exact; }
body { margin: 0 auto; padding: 24px 16px; max-width: 1120px; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; }
h1 { margin: 0; font-size: 24px; } h2 { margin: 0 0 10px; font-size: 17px; }
h1, h2, li { overflow-wrap: anywhere; }
small, .soft, thead th, summary, dd { color: var(--soft); font-weight: 400; font-size: 13px; }
p { margin: 4px 0 12px; } ul { margin: 0; padding-left: 20px; } a { color: inherit; }
section { margin: 14px 0; padding: 16px; background: var(--card); border: 1px solid var(--rule); border-radius: 8px; }
summary { padding: 8px 0 0; cursor: pointer; } dt { font-weight: 600; } dd { margin: 0 0 6px; }
.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 6px; text-align: right; border-bottom: 1px solid var(--rule); }
th:first-child, .chart { text-align: left; } tbody th { font-weight: 500; overflow-wrap: anywhere; min-width: 130px; }
.teams { table-layout: fixed; min-width: 960px; margin-top: 8px; }
.teams th:first-child { width: 20%; } .teams .chart { width: 40%; }
.zero { color: var(--soft); } .short { color: var(--down); font-weight: 700; }
.stack { display: grid; grid-template-columns: 64px 1fr; gap: 2px 8px; align-items: center; margin-bottom: 8px; }
.stack .legend { grid-column: 2; }
.bar { position: relative; display: flex; height: 16px; } .bar i { flex: none; min-width: 2px; }
.bar .quota { position: absolute; inset: -2px auto -2px 0; border-right: 2px solid var(--ink); }
.legend { display: flex; flex-wrap: wrap; gap: 0 14px; color: var(--soft); font-size: 13px; }
.legend i { display: inline-block; width: 11px; height: 11px; margin-right: 5px; vertical-align: -1px; }
.legend .quota { width: 2px; background: var(--ink); }
.own { background: var(--use); } .borrowed { background: var(--borrow); } .unqueued { background: var(--outside); }
.promised, .unused { background: var(--promise); } .spare, .free { background: var(--rest); }
.overhead { background: var(--over); }
.unavailable { background: repeating-linear-gradient(45deg, var(--down) 0 4px, transparent 4px 6px); }
.waiting { background: repeating-linear-gradient(135deg, var(--soft) 0 1.5px, transparent 1.5px 5px); }
.bar .waiting { position: absolute; inset-block: 0; }
"""
