"""A message's canonical form and hash, as docs/hashes.md defines them."""

from collections.abc import Iterator

from xxhash import xxh3_64_intdigest

from pipeline.dialects.blocks import Block, Part


def canonical_text(block: Block) -> str:
    return block.sorted_text or block.text


def canonical_form(part: Part, block_hashes: Iterator[int]) -> str:
    """The text whose hash names the part. Takes one canonical hash from the iterator for each block."""
    form = f"{part.role} {part.label}"
    for block in part.blocks:
        form += f"\n{block.kind} {next(block_hashes)}"
    return form


def text_hash(text: str) -> int:
    return xxh3_64_intdigest(text.encode())


def part_hash(part: Part) -> int:
    return text_hash(canonical_form(part, (text_hash(canonical_text(block)) for block in part.blocks)))
