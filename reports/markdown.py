"""`summary.md`: for a pull request, a chat message or a CI job's summary."""

import re

from pipeline.result import Figures
from reports import overview, trust, wording
from reports.digest import Digest
from reports.escaping import label


def render_markdown(digest: Digest) -> str:
    result = digest.result
    blocks = [f"## {_text(digest.lead)}"]
    blocks += [f"> **{_text(alert.title)}.** {_text(alert.detail)}" for alert in digest.alerts]
    blocks.append(_text(f"{digest.headline.detail} Window: {wording.period(result.window)}."))
    if changes := digest.changes:
        blocks.append(f"### Since {changes.since}: {changes.tally or 'nothing is new, worse or fixed'}")
        blocks.append("\n".join(f"- **{c.status}** {_name(c)}: {_text(c.text)}" for c in changes.listed))
    blocks += map(_table, digest.rankings)
    if digest.actions:
        blocks.append("### What to do")
        blocks += (f"{_name(a.step.group)}, **{_text(a.step.amount)}**. {_prose(a.text)}" for a in digest.actions)
    if result.totals.requests:
        blocks.append(_text(trust.in_brief(result)))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(ranking: overview.Ranking) -> str:
    def row(name: str, figures: Figures, prefix: str = "", remark: str = "") -> str:
        cells = [name.replace("|", r"\|"), _text(ranking.amount(figures)), _text(wording.hit_rate(figures))]
        return f"| {' | '.join([*cells, prefix, remark])} |"

    head = f"| Group | {ranking.amount_heading} | Hit rate | Common prefix | {ranking.remark_heading} |"
    rows = [f"### {ranking.title}\n", head, "|---|--:|--:|--:|---|"]
    rows += [row(_name(g), g, wording.prefix_length(g.common_prefix), ranking.remark(g)) for g in ranking.rows]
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
