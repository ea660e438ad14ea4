"""The distinct blocks of a shard, by number: those that were logged and those that rewrites make."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

from pipeline.analysis.arrays import Ints
from pipeline.store.schema import KINDS, OPENING_CHARS

TEXT, TOOL, TOOL_USE, TOOL_RESULT, THINKING, MEDIA = map(
    KINDS.index, ("text", "tool", "tool_use", "tool_result", "thinking", "media")
)


class Blocks:
    def __init__(self, logged: pl.DataFrame, texts: Mapping[int, str]) -> None:
        """`logged` has a row of the blocks table for each rendered hash, sorted by it."""
        self._texts = texts
        self._logged = logged.height
        self._names = logged["name"]
        self._recipes: list[Callable[[], str]] = []
        self._made: dict[int, int] = {}
        self.forks: dict[tuple[int, ...], tuple[Ints, Ints, Ints]] = {}  # worked out once, for every replay
        self.rendered = logged["rendered_hash"].to_numpy()
        self.canonical = logged["canonical_hash"].to_numpy()
        self.opening = logged["opening_hash"].to_numpy()
        self.chars = logged["chars"].to_numpy().astype(np.int64)
        self.kind = logged["kind"].to_physical().to_numpy().astype(np.int64)
        self.name_rank = self._names.rank("dense").fill_null(0).to_numpy().astype(np.int64)

    def text(self, block: int) -> str:
        """Empty where the text has been pruned."""
        if block >= self._logged:
            return self._recipes[block - self._logged]()
        return self._texts.get(int(self.rendered[block]), "")

    def add(self, recipes: Sequence[Callable[[], str]], like: Sequence[int]) -> Ints:
        """Numbers for rewritten blocks. A recipe, not its text, is kept: the texts are large and nearly alike."""
        numbers, rows = [], []
        for recipe, model in zip(recipes, like, strict=True):
            text = recipe()
            rendered = xxh3_64_intdigest(text.encode())
            number = int(self.rendered[: self._logged].searchsorted(np.uint64(rendered)))
            if number == self._logged or self.rendered[number] != rendered:
                number = self._made.setdefault(rendered, self._logged + len(self._recipes))
            if number == self._logged + len(self._recipes):
                self._recipes.append(recipe)
                opening = xxh3_64_intdigest(text[:OPENING_CHARS].encode())
                rows.append((rendered, rendered, opening, len(text), self.kind[model], self.name_rank[model]))
            numbers.append(number)
        if rows:
            self._extend(np.array(rows, np.uint64))
        return np.array(numbers, np.int64)

    def _extend(self, rows: np.ndarray) -> None:
        used = self._logged + len(self._recipes)
        for name, column in zip(
            ("rendered", "canonical", "opening", "chars", "kind", "name_rank"), rows.T, strict=True
        ):
            values = getattr(self, name)
            if used > len(values):  # grows by doubling, as thousands of groups may each add a few
                values = np.concatenate([values, np.zeros(used, values.dtype)])
                setattr(self, name, values)
            values[used - len(rows) : used] = column
