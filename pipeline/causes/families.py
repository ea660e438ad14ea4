"""Sorts the blocks at which requests part into families, each made from one template."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from pipeline.analysis.arrays import Ints, distinct, numbered
from pipeline.analysis.blocks import MEDIA, TOOL, Blocks
from pipeline.causes.fix import Scene
from pipeline.causes.naming import REORDERED, NamedTemplate, name_slots
from pipeline.causes.templates import learn, relatives, spread

STUB_CHARS = 200  # stable text shorter than this is not worth caching for its own sake
_SAMPLE, _NEIGHBOURS = 20, 6
_PASSAGE_PROBE_CHARS = 100
_MOST_FAMILIES, _MOST_FAILURES = 200, 2


@dataclass(frozen=True)
class Family:
    named: NamedTemplate
    blocks: Ints  # sorted
    values: list[list[str]]  # of each block, for each slot
    rows: Ints  # at most one a request
    member: Ints  # each row's index in `blocks`


def parting_rows(scene: Scene) -> Ints:
    """The opening rows at which a request parts from others, where something of worth could lie behind."""
    traffic, conversations = scene.traffic, scene.conversations
    broken = conversations.broken_openings
    cold = conversations.parting_row[conversations.cold_openings]
    cold = cold[
        (cold < traffic.last[traffic.owner[cold]]) | (traffic.blocks.chars[traffic.rows.block[cold]] > STUB_CHARS)
    ]
    rows = np.sort(np.concatenate([cold, conversations.parting_row[broken], conversations.parent_row[broken]]))
    return rows.compress((traffic.kind[rows] != MEDIA) & (traffic.rows.logged[rows] >= 0))


def find_families(scene: Scene, parting: Ints) -> list[Family]:
    traffic, opening = scene.traffic, scene.conversations.opening_rows

    def sort_of(rows: Ints) -> Ints:
        # Versions of a tool have one name; different tools are alike only in their punctuation.
        name = traffic.blocks.name_rank[traffic.rows.block[rows]] * (traffic.kind[rows] == TOOL)
        sort: Ints = name << 16 | traffic.kind[rows] << 8 | traffic.rows.role[rows]
        return sort

    families = []
    parting_sorts, opening_sorts = sort_of(parting), sort_of(opening)
    for sort in distinct(parting_sorts):
        rows = opening[opening_sorts == sort]
        families += _families_among(scene, rows, distinct(traffic.rows.block[parting[parting_sorts == sort]]))
    return families


def _families_among(scene: Scene, rows: Ints, seeds: Ints) -> list[Family]:
    traffic, blocks = scene.traffic, scene.traffic.blocks
    free = distinct(traffic.rows.block[rows])
    families: list[Family] = []
    failures = 0
    while len(seeds) and len(free) > 1 and failures < _MOST_FAILURES and len(families) < _MOST_FAMILIES:
        seed = seeds[len(seeds) // 2]
        named = _template_of(blocks, seed, seeds if len(seeds) > 2 else free)
        fits = {}
        if named is not None:
            large_enough = np.sort(free[blocks.chars[free] >= sum(map(len, named.template.stable))]).tolist()
            fits = {block: values for block in large_enough if (values := named.template.values(blocks.text(block)))}
        seeds = seeds[seeds != seed]
        if named is None or len(fits) < 2:
            failures += 1
            continue
        members = np.array(list(fits))
        own = rows[np.isin(traffic.rows.block[rows], members)]
        own = own[np.sort(numbered(traffic.owner[own])[1])]
        families.append(
            Family(named, members, list(fits.values()), own, np.searchsorted(members, traffic.rows.block[own]))
        )
        free, seeds, failures = free[~np.isin(free, members)], seeds[~np.isin(seeds, members)], 0
    return _without_chance_families(families) if len(families) > 1 else families


def _without_chance_families(families: list[Family]) -> list[Family]:
    """Blocks that merely retrieved the same passage look like a template, but that passage also fills others' slots."""
    fillings = ["\0".join(chain.from_iterable(spread(family.values, _SAMPLE))) for family in families]
    everything, chance = "".join(fillings), set()
    for number, family in enumerate(families):
        stable = max(family.named.template.stable[1:], key=len)
        probe = stable[len(stable) // 2 :][:_PASSAGE_PROBE_CHARS]
        if len(stable) >= STUB_CHARS and probe in everything:
            hosts = {host for host, filling in enumerate(fillings) if host != number and probe in filling}
            chance |= hosts | {number} if hosts else set()
    return [family for number, family in enumerate(families) if number not in chance]


def _template_of(blocks: Blocks, seed: int, others: Ints) -> NamedTemplate | None:
    others = others[others != seed]
    # Among many templates an even sample holds few relatives, but blocks of about the same length do.
    alike = others[np.argsort(np.abs(blocks.chars[others] - blocks.chars[seed]), kind="stable")[:_NEIGHBOURS]]
    sample = dict.fromkeys([*others[spread(range(len(others)), _SAMPLE)].tolist(), *alike.tolist()])
    text = blocks.text(seed)
    texts = list(dict.fromkeys([text, *relatives(text, [blocks.text(block) for block in sample])]))
    if len(texts) < 2:
        return None
    named = name_slots(learn(texts), texts)
    stable_chars = sum(map(len, named.template.stable))
    # Unrelated texts share a word or two by chance.
    if stable_chars < STUB_CHARS and len(texts) < 0.6 * len(sample):
        return None
    return named if stable_chars or named.causes[0] in REORDERED else None
