"""What an analysis finds. `report.json` is a Result, and this is all that `reports` knows of the pipeline.

Money is input-side US dollars for the window, and None where the price is unknown.
"""

from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Literal, TypeVar

import msgspec
from msgspec import field

from pipeline.window import Window

Cause = Literal[
    "timestamp",
    "random_id",
    "per_user_value",
    "dynamic_content",
    "tool_order",
    "list_order",
    "tool_set",
    "key_order",
    "whitespace",
    "role_mismatch",
    "history_rewrite",
    "no_breakpoint",
    "misplaced_breakpoint",
    "marker_dropped",
    "setting_change",
    "side_call",
    "routing",
    "expired",
    "overpaid_lifetime",
    "unread_writes",
    "fan_out",
    "below_minimum",
]
Status = Literal["new", "worse", "better", "ongoing"]
_Number = TypeVar("_Number", int, float)


class Piece(msgspec.Struct, frozen=True):
    """A stretch of a prompt's template. Only `quote` and `value` pieces hold logged text."""

    # quote: shared text. gap: text left out, as "‹1,200 characters›". slot: another varying part, by its shape.
    # guilty: the varying part at fault, by its shape. value: one real value of it, only on request.
    kind: Literal["quote", "gap", "slot", "guilty", "value"]
    text: str


class Finding(msgspec.Struct, kw_only=True):
    id: str
    cause: Cause
    variety: str | None = None  # for history_rewrite: slid, pruned, annotated or stripped
    title: str  # one plain sentence that says what goes wrong
    path: str | None = None
    offset: int | None = None
    saving_usd: float | None
    saving_tokens: float  # the saving in tokens at the full input price, known even without a price
    requests: int
    first_seen: datetime | None
    release: str | None = None  # the release that came with the onset
    status: Status = "new"
    previous_saving_usd: float | None = None
    confidence: Literal["confirmed", "predicted"]  # confirmed: the bill shows the misses
    provider_diagnosis: str | None = None  # the provider's own commonest miss reason on these requests
    fix: str
    layout: str | None = None  # the corrected request, in the provider's own syntax
    risk: str | None = None
    needs: list[str] = []  # ids of the findings without whose fix this one saves nothing
    hit_rate_after: float | None = None  # of the group, with this fix and those earlier in `step` order
    step: int = 0  # the order in which the fixes were applied
    template: list[Piece] = []
    example: list[str] = []  # call keys: the worst request, then the one that it should have matched, if any
    muted_reason: str | None = None
    muted_until: date | None = None


class CommonPrefix(msgspec.Struct, kw_only=True):
    messages: int = 0
    tokens: int = 0  # an estimate
    path: str | None = None  # where it ends; None if the requests are alike throughout
    offset: int | None = None


class Strip(msgspec.Struct, kw_only=True):
    """The group's mean prompt in tokens, in prompt order."""

    cached: float = 0.0
    leaked: float = 0.0  # would be cached with the named fixes
    unexplained: float = 0.0
    new: float = 0.0
    markers: list[float] = []  # where a typical request has its markers, as shares of its length


class Period(msgspec.Struct, kw_only=True):
    start: datetime
    requests: int
    hit_rate: float | None


class FirstToken(msgspec.Struct, kw_only=True):
    """Median time to the first token."""

    hit_ms: float
    miss_ms: float


class Figures(msgspec.Struct, kw_only=True):
    requests: int = 0
    input_tokens: int | None = None
    cached_tokens: int | None = None
    hit_rate: float | None = None
    input_cost_usd: float | None = None  # of the priced requests
    leak_usd: float | None = None
    unexplained_usd: float | None = None
    leak_tokens: float = 0.0  # in tokens at the full input price
    unexplained_tokens: float = 0.0
    estimated_requests: int = 0  # their tokens and cost are replayed, not billed
    unpriced_requests: int = 0

    @property
    def loss_usd(self) -> float | None:
        return None if self.leak_usd is None else self.leak_usd + (self.unexplained_usd or 0.0)

    @property
    def loss_tokens(self) -> float:
        return self.leak_tokens + self.unexplained_tokens


class Group(Figures, kw_only=True):
    agent: str
    route: str
    models: list[str] = []
    common_prefix: CommonPrefix = field(default_factory=CommonPrefix)
    common_prefix_95: CommonPrefix = field(default_factory=CommonPrefix)  # shared by 95% of the requests
    findings: list[Finding] = []  # largest first
    unexplained_requests: int = 0
    unexplained_pattern: str | None = None  # what the counters suggest
    unexplained_example: list[str] = []  # as Finding.example
    notes: list[str] = []  # what this group's log is too poor to show
    sampled: bool = False  # the bill shows traffic that the log lacks
    # These three are filled in for groups with a loss.
    strip: Strip | None = None
    timeline: list[Period] = []
    first_token: FirstToken | None = None


class Problem(msgspec.Struct, kw_only=True):
    source: str
    line: int | None = None
    cause: str

    def __str__(self) -> str:
        return f"{self.source}{f', line {self.line}' if self.line else ''}: {self.cause}"


class Coverage(msgspec.Struct, kw_only=True):
    rejected_records: int = 0
    duplicate_records: int = 0
    late_records: int = 0
    failed_requests: int = 0
    unpriced_requests: int = 0
    unbilled_requests: int = 0  # no cache counts in the log
    impossible_usage: int = 0
    unreplayed_requests: int = 0  # no body, or history that only the provider holds
    untimed_requests: int = 0
    unreadable_files: int = 0
    skipped_files: list[str] = []  # plainly not logs; the first few
    problems: list[Problem] = []  # the first few
    advice: list[str] = []  # settings that would capture more


class Agreement(msgspec.Struct, kw_only=True):
    """How often the replay read what the provider billed."""

    provider: str
    requests: int
    matched: int
    billed_more: int
    billed_less: int


class Spend(msgspec.Struct, kw_only=True):
    """One model's bill, to hold against an invoice."""

    provider: str
    model: str
    requests: int
    input_tokens: int | None
    cached_tokens: int | None
    written_tokens: int | None
    output_tokens: int | None
    input_cost_usd: float | None
    output_cost_usd: float | None
    estimated_requests: int = 0


class Fixed(msgspec.Struct, kw_only=True):
    id: str
    agent: str
    route: str
    cause: Cause
    previous_saving_usd: float | None = None


class Night(msgspec.Struct, kw_only=True):
    """One point of the trend."""

    start: datetime
    requests: int
    input_cost_usd: float | None
    loss_usd: float | None
    hit_rate: float | None
    input_tokens: int | None = None
    unexplained_usd: float = 0.0  # part of the loss
    recovered_usd: float = 0.0  # what earlier findings would have cost in this window, had they not been fixed


class Result(msgspec.Struct, kw_only=True):
    schema_version: int = 1
    window: Window  # as asked for; an open side is closed at the first or last request
    include: list[str] = []  # the patterns that chose the traffic
    exclude: list[str] = []
    totals: Figures
    coverage: Coverage = field(default_factory=Coverage)
    groups: list[Group] = []  # by loss, largest first
    fixed: list[Fixed] = []
    unseen: list[Fixed] = []  # in the last window and not in this one, whose traffic does not show them fixed
    agreement: list[Agreement] = []
    spend: list[Spend] = []
    price_data: str = ""  # its name and version
    trend: list[Night] = []  # windows of this length over up to 30 days, this one last
    agent_trends: dict[str, list[Night]] = {}  # the same for each of the largest agents
    recovered_usd: float | None = None  # by the fixes seen over the trend; an estimate


def total(amounts: Iterable[_Number | None]) -> _Number | None:
    """The sum of the known amounts, or None if none is known."""
    known = [amount for amount in amounts if amount is not None]
    return sum(known[1:], known[0]) if known else None


def add_up(parts: Sequence[Figures]) -> Figures:
    """The figures of several groups as one."""
    input_tokens, cached_tokens = total(p.input_tokens for p in parts), total(p.cached_tokens for p in parts)
    return Figures(
        requests=sum(p.requests for p in parts),
        input_tokens=input_tokens,
        cached_tokens=cached_tokens,
        hit_rate=overall_hit_rate(parts),
        input_cost_usd=total(p.input_cost_usd for p in parts),
        leak_usd=total(p.leak_usd for p in parts),
        unexplained_usd=total(p.unexplained_usd for p in parts),
        leak_tokens=sum(p.leak_tokens for p in parts),
        unexplained_tokens=sum(p.unexplained_tokens for p in parts),
        estimated_requests=sum(p.estimated_requests for p in parts),
        unpriced_requests=sum(p.unpriced_requests for p in parts),
    )


def overall_hit_rate(parts: Iterable[Figures | Night]) -> float | None:
    """The hit rate of the parts that have one."""
    known = [(p.hit_rate, p.input_tokens) for p in parts if p.hit_rate is not None and p.input_tokens]
    return sum(rate * tokens for rate, tokens in known) / sum(tokens for _, tokens in known) if known else None
