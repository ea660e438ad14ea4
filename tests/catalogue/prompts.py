"""A request as the scenarios write it and the biller reads it, in no provider's shape."""

from dataclasses import dataclass, field, replace

from tests.catalogue.targets import Target


@dataclass(frozen=True)
class Block:
    text: str  # JSON for a tool's schema and a call's arguments; base64 for an image
    kind: str = "text"  # or tool, call, result, thinking, image
    name: str = ""
    id: str = ""
    description: str = ""
    deferred: bool = False
    marker: str | None = None  # its lifetime: "short" or "long"


@dataclass(frozen=True)
class Message:
    role: str
    blocks: tuple


@dataclass(frozen=True)
class Request:
    at: float  # seconds into the log
    target: Target
    tools: tuple
    system: Message
    messages: tuple
    settings: dict = field(default_factory=dict)
    labels: dict = field(default_factory=dict)  # logged beside the body: route, session, deployment
    upstream: "Request | None" = None  # what the provider received, where a gateway changed it
    evicted: bool = False  # the provider misses for no reason of the client's
    logged: bool = True


def message(role, *content):
    """Strings become text blocks; empty ones are left out."""
    return Message(role, tuple(Block(item) if isinstance(item, str) else item for item in content if item))


def user(*content):
    return message("user", *content)


def assistant(*content):
    return message("assistant", *content)


def marked(turn, lifetime="short"):
    """The message with a marker on its last block."""
    return replace(turn, blocks=(*turn.blocks[:-1], replace(turn.blocks[-1], marker=lifetime)))


def edited(messages, edit):
    """The messages with `edit` applied to every block. It drops a block by returning None."""
    return [message(turn.role, *map(edit, turn.blocks)) for turn in messages]


def unmarked(request):
    system, *messages = edited([request.system, *request.messages], lambda block: replace(block, marker=None))
    return replace(request, system=system, messages=tuple(messages))
