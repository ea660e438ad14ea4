"""`report.html`: one file that needs no script and no network."""

import html
import re
import shlex
from collections.abc import Sequence
from functools import partial

from pipeline.result import Group, Result
from reports import overview
from reports.headline import Alert, alerts, failure_headline, has_loss, headline, previous_night
from reports.rendering import render

RANKED_GROUPS = 15
FOLDED_GROUPS = 100
CHANGES_OF_A_KIND = 5


def render_page(
    result: Result, store: str | None = None, agents: Sequence[str] = (), extra_alerts: Sequence[Alert] = ()
) -> str:
    """`agents` is what the result was narrowed to, if it was."""
    # An object store's address can carry a key and options, and reports get forwarded.
    store = store and re.sub(r"^(\w+://)(?:[^?]*@)?([^?]*).*", r"\1\2", store, flags=re.DOTALL)
    rankings = overview.rankings(result, RANKED_GROUPS)
    carded = [group for ranking in rankings for group in ranking.rows if has_loss(group)]
    numbers = {(group.agent, group.route): number for number, group in enumerate(carded, 1)}

    def card_number(group: Group | overview.Change) -> int | None:
        return numbers.get((group.agent, group.route))

    return render(
        "page.html",
        result=result,
        store=store,
        agents=agents,
        headline=headline(result, extra_alerts),
        alerts=[*extra_alerts, *alerts(result)],
        actions=overview.actions(result, 1),
        changes=overview.changes(result, CHANGES_OF_A_KIND),
        has_history=previous_night(result) is not None,
        rankings=rankings,
        folded_groups=FOLDED_GROUPS,
        carded=carded,
        card_number=card_number,
        commands=partial(evidence_commands, store=store),
    )


def render_failure(message: str, previous: str) -> str:
    return render("failure.html", headline=failure_headline(), store=None, message=message, previous=previous)


def store_named_in(page: str) -> str | None:
    """`report.json` does not say where its store is, since a result is the same wherever it is kept."""
    named = re.search(r'<meta name="store" content="([^"]*)">', page)
    return html.unescape(named[1]) if named else None


def evidence_commands(example: Sequence[str], store: str | None) -> list[str]:
    """The commands that show a finding's worst request, and how it differs from the one it should have matched."""
    option = ["--store", store] if store else []
    jobs = [["explain", *example[:1]], ["diff", *reversed(example[:2])]][: len(example)]
    return [shlex.join(["cacheleak", *job, *option]) for job in jobs]
