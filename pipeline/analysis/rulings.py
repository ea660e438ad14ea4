"""One policy on markers and lifetimes for a group that is cut into slices of time.

A lifetime that saves money at night can lose more by day, and the advice is followed at all hours. So the slices that
chose otherwise are analysed again under the group's choice, and once more without it if it then saves nothing.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from pipeline.analysis.outcomes import ShardResult
from pipeline.analysis.planning import Slice

_NO_WAGER = ""

Rulings = dict[int, Hashable]  # by slice: the subject of the wager that it makes, whether or not that pays there
_Wagers = dict[int, dict[Hashable, float]]  # by slice: the tokens that each of its wagers saves


def best_for_all(slices: Sequence[Slice], results: Sequence[ShardResult]) -> Rulings:
    rulings: Rulings = {}
    for wagers, savings in _cut_groups(slices, results):
        best = max(savings, key=savings.__getitem__)
        rulings |= {number: best for number, made in wagers.items() if made.keys() != {best}}
    return rulings


def none_that_loses(slices: Sequence[Slice], results: Sequence[ShardResult]) -> Rulings:
    losing = (wagers for wagers, savings in _cut_groups(slices, results) if sum(savings.values()) <= 0)
    return {number: _NO_WAGER for wagers in losing for number, made in wagers.items() if made}


def _cut_groups(
    slices: Sequence[Slice], results: Sequence[ShardResult]
) -> Iterator[tuple[_Wagers, dict[Hashable, float]]]:
    """For each that made a wager: those of its slices, and what each saves in all."""
    by_group: dict[int, _Wagers] = defaultdict(dict)
    for number, (piece, result) in enumerate(zip(slices, results, strict=True)):
        by_group[piece.groups[0]][number] = result.groups[piece.groups[0]].wagers
    for wagers in by_group.values():
        savings: dict[Hashable, float] = defaultdict(float)
        for made in wagers.values():
            for subject, tokens in made.items():
                savings[subject] += tokens
        if savings and len(wagers) > 1:
            yield wagers, savings
