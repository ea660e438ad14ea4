"""What a log format is, and what reading a record can give besides a call."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeVar

import msgspec

from pipeline.call import Call, Fidelity
from pipeline.errors import BadRecord
from pipeline.formats.record import Record

if TYPE_CHECKING:
    from pipeline.formats.context import Context

T = TypeVar("T")
U = TypeVar("U")


class Rejected(NamedTuple):
    reason: str  # never quotes the log
    recognised: bool = True  # False for what is not JSON, or is in no known format


class Skipped(NamedTuple):
    """A sound record that is not a call to a provider's language model."""

    reason: str


class Link(msgspec.Struct, kw_only=True, gc=False):
    """A span of a trace. A call's labels are often on its ancestors, which can be in any file."""

    started_us: int | None
    span: int
    parent: int | None = None
    trace: int | None = None
    writer: str | None = None  # the library that made the span
    agent: str | None = None
    route: str | None = None
    session: str | None = None
    release: str | None = None
    default_agent: str | None = None  # for when no ancestor names one
    default_route: str | None = None
    included: bool = True  # by a filter on one of the log's fields; a call needs one such span above it
    excluded: bool = False


Item: TypeAlias = Call | Link | Rejected | Skipped
Items: TypeAlias = Iterable[Item]

UNKNOWN_FORMAT = Rejected("the record is in no known format", recognised=False)
NOT_A_PROMPT = Skipped("not a prompt to a language model")
REPLAYED = Skipped("answered from the gateway's own cache")
EXCLUDED = Skipped("left out by --include or --exclude")


class Format(NamedTuple):
    name: str
    title: str
    signatures: tuple[frozenset[str], ...]  # a record is in this format if it has all the keys of one
    read: Callable[[Record, "Context"], Items]
    advice: Mapping[Fidelity, str] = {}  # the setting that would capture more

    def matches(self, keys: frozenset[str]) -> bool:
        return any(keys >= signature for signature in self.signatures)


def signatures(*key_lists: str) -> tuple[frozenset[str], ...]:
    return tuple(frozenset(keys.split()) for keys in key_lists)


def each(entries: Iterable[T], read: Callable[[T], Iterable[U]]) -> Iterator[U | Rejected]:
    """Read the entries of one record, so that a bad one costs only itself."""
    for entry in entries:
        try:
            yield from read(entry)
        except BadRecord as error:
            yield Rejected(str(error))
