"""What a user can say about prices in cacheleak.toml. Providers and models are globs, and case does not matter."""

from datetime import date
from fnmatch import fnmatchcase

import msgspec


class _Scoped(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    model: str = "*"
    provider: str = "*"
    since: date | None = None

    def applies(self, provider: str, model: str, day: date) -> bool:
        return (
            fnmatchcase(provider, self.provider.lower())
            and fnmatchcase(model, self.model.lower())
            and (self.since is None or self.since <= day)
        )


class PriceOverride(_Scoped, frozen=True, kw_only=True):
    """US dollars a million tokens, or the name of a model that costs the same. The last one that applies wins."""

    input: float | None = None
    read: float | None = None
    write: float | None = None  # left out, this keeps its listed ratio to the input price
    long_write: float | None = None
    output: float | None = None
    like: str | None = None

    def __post_init__(self) -> None:
        if self.like is None and (self.input is None or self.read is None):
            raise ValueError("a price needs `input` and `read`, or `like` with the name of a listed model")
        prices = self.input, self.read, self.write, self.long_write, self.output
        if not all(price is None or 0 <= price < float("inf") for price in prices):
            raise ValueError("a price is a number of US dollars a million tokens, not below 0")


class Discount(_Scoped, frozen=True, kw_only=True):
    """Taken off every price. The last one that applies wins."""

    percent: float

    def __post_init__(self) -> None:
        if not 0 <= self.percent <= 100:
            raise ValueError("a discount's `percent` is from 0 to 100")
