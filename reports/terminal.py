"""The short plain-text ranking, for a terminal, a cron mail and the text part of the email."""

import textwrap
import unicodedata

from pipeline.result import Figures
from reports import overview, trust, wording
from reports.digest import Digest
from reports.escaping import label

WIDTH = 100
MOST_ADVICE = 2
NAME_CHARS = 44


def summary(digest: Digest, action_count: int = 1, width: int = WIDTH) -> str:
    result, changes = digest.result, digest.changes
    blocks = [_wrapped(f"{alert.title}. {alert.detail}", width) for alert in digest.alerts]
    lead = f"{digest.lead}: {wording.period(result.window)}."
    blocks.append(f"{_wrapped(lead, width)}\n{_wrapped(digest.headline.detail, width)}")
    if changes and changes.listed:
        lines = [f"  {c.status:<6}  {wording.group_name(c, NAME_CHARS)}: {c.text}" for c in changes.listed]
        blocks.append("\n".join([f"Since {changes.since}: {changes.tally}.", *lines]))
    blocks += map(_table, digest.rankings)
    for action in digest.actions[:action_count]:
        step = action.step
        title = f"{'Fix' if step.findings else 'Look at'} {wording.group_name(step.group)} ({step.amount})"
        blocks.append(f"{title}\n{_wrapped(action.text, width, indent='  ')}")
    if facts := trust.coverage_facts(result):
        blocks.append(_wrapped(". ".join(facts) + ".", width))
    blocks += (_wrapped(advice, width) for advice in trust.capture_advice(result, MOST_ADVICE))
    return "\n\n".join(blocks)


def _wrapped(text: str, width: int, indent: str = "") -> str:
    shown = label(" ".join(text.split()), 900)
    return textwrap.fill(shown, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)


def _table(ranking: overview.Ranking) -> str:
    def row(name: str, figures: Figures, prefix: str = "", remark: str = "") -> tuple[str, ...]:
        return ranking.amount(figures), wording.hit_rate(figures), prefix, name, remark

    groups = "Unpriced group" if ranking.in_tokens else "Group"
    rows = [tuple(map(str.upper, (ranking.amount_heading, "Hit", "Prefix", groups, ranking.remark_heading)))]
    for group in ranking.rows:
        prefix = wording.prefix_length(group.common_prefix).partition(" ")[0]
        rows.append(row(wording.group_name(group, NAME_CHARS), group, prefix, ranking.remark(group)))
    if ranking.others:
        rows.append(row(ranking.rest_name, ranking.rest))
    widths = [max(map(_columns, column)) for column in zip(*rows, strict=True)]
    lines = []
    for cells in rows:
        padding = [" " * (width - _columns(cell)) for cell, width in zip(cells, widths, strict=True)]
        padded = [
            pad + cell if index < 3 else cell + pad
            for index, (cell, pad) in enumerate(zip(cells, padding, strict=True))
        ]
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def _columns(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else not unicodedata.combining(char) for char in text)
