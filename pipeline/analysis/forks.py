"""Where different blocks that follow the same prefix part, for caches whose match can end inside a block."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from pipeline.analysis.arrays import Flags, Floats, Hashes, Ints, changed, mixed, numbered, ranges
from pipeline.analysis.blocks import Blocks
from pipeline.analysis.traffic import Traffic
from pipeline.causes.templates import shared_length
from pipeline.store.schema import OPENING_CHARS

GRAIN_CHARS = 64


class Forks(NamedTuple):
    """Prefixes that end inside a row."""

    row: Ints
    name: Hashes
    share: Floats  # of the row


def find_forks(traffic: Traffic, wanted: Flags, salts: Hashes) -> Forks:
    blocks = traffic.blocks
    rows = np.flatnonzero(wanted)
    rows = rows[blocks.chars[traffic.rows.block[rows]] >= OPENING_CHARS]
    block = traffic.rows.block[rows]
    before = np.where(traffic.place[rows] > 0, traffic.chain[rows - 1], np.uint64(0)) + salts[rows]
    family = mixed(before + blocks.opening[block] + traffic.rows.role[rows].astype(np.uint64))

    # A member is one block in one family. Only families of several members fork.
    member_of_row, firsts = numbered(family + blocks.rendered[block])
    by_family = np.argsort(family[firsts])
    bounds = np.append(np.flatnonzero(changed(family[firsts][by_family])), len(firsts))
    found: list[tuple[Ints, ...]] = [(np.zeros(0, np.int64),) * 3]
    for number in np.flatnonzero(np.diff(bounds) > 1):
        members = by_family[bounds[number] : bounds[number + 1]]
        members = members[np.argsort(block[firsts[members]])]
        index, node, chars = _nodes(blocks, tuple(block[firsts[members]].tolist()))
        found.append((members[index], node, chars))
    member, node, chars = (np.concatenate(column) for column in zip(*found, strict=True))

    order = np.argsort(member)
    counts = np.bincount(member, minlength=len(firsts))
    picked = order[ranges((np.cumsum(counts) - counts)[member_of_row], counts[member_of_row])]
    index = np.repeat(np.arange(len(rows)), counts[member_of_row])
    names = family[index] + mixed(node[picked] + 1)
    return Forks(rows[index], names, chars[picked] / blocks.chars[block[index]])


def _nodes(blocks: Blocks, family: tuple[int, ...]) -> tuple[Ints, Ints, Ints]:
    """For each shared opening of each member: the member's index, the opening's number and its length."""
    if family in blocks.forks:
        return blocks.forks[family]
    sharers: list[Ints] = []
    lengths: list[int] = []
    branches = [list(range(len(family)))]
    while branches:
        # Measured against the longest, a chain of growing texts is settled in one pass.
        pivot, *others = sorted(branches.pop(), key=lambda index: -blocks.chars[family[index]])
        pivot_text = blocks.text(family[pivot])
        leaving: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for index in others:
            text = blocks.text(family[index])
            length = shared_length(pivot_text, text) // GRAIN_CHARS * GRAIN_CHARS
            leaving[length][text[length : length + GRAIN_CHARS]].append(index)
        deeper = [pivot]
        for length in sorted(leaving, reverse=True):
            for following, branch in leaving[length].items():
                deeper += branch
                if len(branch) > 1 and len(following) == GRAIN_CHARS:
                    branches.append(branch)
            sharers.append(np.array(deeper))
            lengths.append(length)
    sizes = [len(members) for members in sharers]
    blocks.forks[family] = np.concatenate(sharers), np.repeat(np.arange(len(sizes)), sizes), np.repeat(lengths, sizes)
    return blocks.forks[family]
