"""`summary.md`: for a pull request, a chat message or a CI job's summary."""

import re

from pipeline.result import Figures, Result
from reports import overview, trust, wording
from reports.actions import next_actions
from reports.escaping import label
from reports.headline import alerts, direction, headline

RANKED_GROUPS = 10
CHANGES_OF_A_KIND = 5
ACTIONS = 3


def render_markdown(result: Result) -> str:
    opening, moved = headline(result), direction(result)
    blocks = [f"## {_text(opening.lead)}{_text(f', {moved}') if moved else ''}"]
    blocks += [f"> **{_text(alert.title)}.** {_text(alert.detail)}" for alert in alerts(result)]
    blocks.append(_text(f"{opening.detail} Window: {wording.period(result.window)}."))
    if changes := overview.changes(result, CHANGES_OF_A_KIND):
        blocks.append(f"### Since {changes.since}: {changes.tally or 'nothing is new, worse or fixed'}")
        blocks.append("\n".join(f"- **{c.status}** {_name(c)}: {c.cause} {_text(c.money)}" for c in changes.listed))
    blocks += map(_table, overview.rankings(result, RANKED_GROUPS))
    if actions := next_actions(result, ACTIONS):
        blocks.append("### What to do")
        for action in actions:
            step = action.step
            blocks.append(f"{_name(step.group)}, **{_text(step.amount)}**. {_prose(action.text)}")
    if result.totals.requests:
        notes = [trust.agreement_line(result), *(f"{fact}." for fact in trust.coverage_facts(result))]
        blocks.append(_text(" ".join([*notes, f"Prices: {result.price_data}." if result.price_data else ""]).strip()))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(ranking: overview.Ranking) -> str:
    def row(name: str, figures: Figures, prefix: str = "", cause: str = "") -> str:
        cells = [
            name.replace("|", r"\|"),
            _text(ranking.loss(figures)),
            _text(wording.hit_rate(figures)),
            prefix,
            cause,
        ]
        return f"| {' | '.join(cells)} |"

    rows = [f"### {ranking.title}\n\n| Group | Loss | Hit rate | Common prefix | Main cause |\n|---|--:|--:|--:|---|"]
    rows += [row(_name(g), g, wording.prefix_length(g.common_prefix), overview.main_cause(g)) for g in ranking.rows]
    if ranking.others:
        rows.append(row(ranking.rest_name, ranking.rest))
    return "\n".join(rows)


def _name(group: wording.Labelled) -> str:
    """As code, where no address becomes a link and no @name a mention."""
    text = wording.group_name(group)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&|$~@#]|:(?=//)", r"\\\g<0>", label(text, 1500))


def _prose(text: str) -> str:
    """Keeps `this` as code."""
    parts = label(" ".join(text.split()), 1500).split("`")
    if len(parts) % 2 == 0 or not all(parts[1:-1]):
        return _text("`".join(parts))
    return "".join(f"`{part}`" if index % 2 else _text(part) for index, part in enumerate(parts))
