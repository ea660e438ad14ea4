"""`report.html`: one file that needs no script and no network."""

import html
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from functools import partial

from pipeline.result import Group
from reports import overview
from reports.digest import Digest
from reports.headline import failure_headline, has_loss
from reports.rendering import render
from reports.wording import Labelled, cause_name

RANKED_GROUPS = 15
OPEN_CARDS_ALIKE = 2
FOLDED_GROUPS = 100
CHANGES_OF_A_KIND = 5


def render_page(digest: Digest, store: str | None = None, agents: Sequence[str] = ()) -> str:
    """`agents` is what the result was narrowed to, if it was."""
    # An object store's address can carry a key and options, and reports get forwarded.
    store = store and re.sub(r"^(\w+://)(?:[^?]*@)?([^?]*).*", r"\1\2", store, flags=re.DOTALL)
    result, first = digest.result, digest.actions[:1]
    rankings = overview.rankings(result, RANKED_GROUPS)
    changes = overview.changes(result, CHANGES_OF_A_KIND)
    # What broke last night gets a card however small it is.
    named = {(change.agent, change.route) for change in (changes.listed if changes else ()) if change.amount}
    named |= {(action.step.group.agent, action.step.group.route) for action in first}
    carded = [group for ranking in rankings for group in ranking.rows if has_loss(group)]
    repeats = _repeats(carded)
    carded += [group for ranking in rankings for group in ranking.others if (group.agent, group.route) in named]
    numbers = {(group.agent, group.route): number for number, group in enumerate(carded, 1)}

    def card_number(group: Labelled) -> int | None:
        return numbers.get((group.agent, group.route))

    return render(
        "page.html",
        result=result,
        store=store,
        agents=agents,
        headline=digest.headline,
        alerts=digest.alerts,
        direction=digest.direction,
        next_actions=first,
        changes=changes,
        rankings=rankings,
        causes=overview.by_cause(result) if any(has_loss(g) for r in rankings[:1] for g in r.others[:1]) else [],
        folded_groups=FOLDED_GROUPS,
        carded=carded,
        folded=[group for group in repeats if (group.agent, group.route) not in named],
        card_number=card_number,
        commands=partial(evidence_commands, store=store),
    )


def _repeats(groups: Sequence[Group]) -> list[Group]:
    """Those whose causes have been shown often enough above, and which start folded."""
    seen: Counter[frozenset[str]] = Counter()
    repeats = []
    for group in groups:
        causes = frozenset(map(cause_name, group.findings))
        seen[causes] += 1
        if seen[causes] > OPEN_CARDS_ALIKE:
            repeats.append(group)
    return repeats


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
