"""`metrics.prom`, in the text format that the Prometheus node exporter's textfile collector reads."""

from collections import Counter
from collections.abc import Callable, Iterable

from pipeline.result import Figures, Result

MOST_GROUPS = 1000  # each is six series

_FIGURES: dict[str, tuple[str, Callable[[Figures], float | None]]] = {
    "requests": ("Requests served in the window", lambda figures: figures.requests),
    "input_tokens": ("Input tokens, cached ones included", lambda figures: figures.input_tokens),
    "hit_rate": ("Cached tokens over input tokens, from 0 to 1", lambda figures: figures.hit_rate),
    "input_cost_usd": ("Input cost of the priced requests", lambda figures: figures.input_cost_usd),
    "leak_usd": ("What the named fixes would have saved", lambda figures: figures.leak_usd),
    "unexplained_usd": ("Lost to misses whose cause the log does not show", lambda figures: figures.unexplained_usd),
}


def render_metrics(result: Result) -> str:
    """An unknown value has no sample: zero would be a claim."""
    groups = result.groups[:MOST_GROUPS]
    labels = [_labels(agent=group.agent, route=group.route) for group in groups]
    statuses: Counter[str] = Counter(dict.fromkeys(("new", "worse", "better", "ongoing", "muted"), 0))
    statuses.update("muted" if f.muted_reason else f.status for group in result.groups for f in group.findings)
    statuses["fixed"] = len(result.fixed)
    coverage, end = result.coverage, result.window.end
    families = [
        render_outcome(succeeded=result.totals.requests > 0),
        *(_gauge(name, text, [("", value(result.totals))]) for name, (text, value) in _FIGURES.items()),
        *(
            _gauge(f"group_{name}", f"{text}, by group", zip(labels, map(value, groups), strict=True))
            for name, (text, value) in _FIGURES.items()
        ),
        _gauge("findings", "Findings by status", ((_labels(status=name), count) for name, count in statuses.items())),
        _gauge("groups_left_out", "Groups with no series of their own", [("", len(result.groups) - len(groups))]),
        _gauge("rejected_records", "Records that could not be read", [("", coverage.rejected_records)]),
        _gauge("unpriced_requests", "Requests with no known price", [("", coverage.unpriced_requests)]),
        _gauge("estimated_requests", "Requests with replayed counts", [("", result.totals.estimated_requests)]),
        _gauge("window_end_timestamp_seconds", "End of the window analysed", [("", end.timestamp() if end else None)]),
    ]
    return "".join(families)


def render_outcome(succeeded: bool) -> str:
    return _gauge("run_success", "1 if the last run analysed any request, else 0", [("", int(succeeded))])


def _gauge(name: str, text: str, samples: Iterable[tuple[str, float | None]]) -> str:
    lines = "".join(f"cacheleak_{name}{labels} {value!r}\n" for labels, value in samples if value is not None)
    return lines and f"# HELP cacheleak_{name} {text}.\n# TYPE cacheleak_{name} gauge\n{lines}"


def _labels(**labels: str) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
    return "{" + ",".join(f'{name}="{value.translate(escapes)}"' for name, value in labels.items()) + "}"
