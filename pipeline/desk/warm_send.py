"""Sends one warming call. This is the only code that reaches a model provider."""

import http.client
import ipaddress
import json
import os
import re
import socket
import ssl
import urllib.error
import urllib.request
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from pipeline.call import Usage
from pipeline.causes.patterns import KEY_SHAPED
from pipeline.desk.warm_schedule import Call, Rates
from pipeline.desk.warm_spending import Spending
from pipeline.dialects.decoding import as_object, load
from pipeline.dialects.response import read_response
from pipeline.dialects.usage import is_impossible
from pipeline.errors import BadRecord, CacheleakError

_TIMEOUT_SECONDS = 60
_LONGEST_REPLY = 1 << 20
_KEY = re.compile(r"[!-~]+")
_BYTES_A_TOKEN = 2  # fewer than any prose or schema has
_HIDDEN_TOKENS = 1000  # that a provider may add for tools
_SHARE_CACHED = 0.5  # of the prefix's estimated length, below which some other marker must have matched


class Provider(NamedTuple):
    variable: str  # the start of the names of its environment variables
    address: str
    key_header: str
    key_scheme: str = ""
    headers: tuple[tuple[str, str], ...] = ()


_ANTHROPIC = Provider("ANTHROPIC", "https://api.anthropic.com", "x-api-key", "", (("anthropic-version", "2023-06-01"),))
_OPENAI = Provider("OPENAI", "https://api.openai.com", "authorization", "Bearer ")
_ROUTES = {
    ("anthropic", "anthropic"): (_ANTHROPIC, "/v1/messages"),
    ("openai", "openai_responses"): (_OPENAI, "/v1/responses"),
    ("openai", "openai_chat"): (_OPENAI, "/v1/chat/completions"),
}


class Sent(NamedTuple):
    read_tokens: int
    written_tokens: int
    usd: float


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the key to another host."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def can_send(call: Call) -> bool:
    return (call.provider, call.api) in _ROUTES and call.rates is not None


def most_usd(rates: Rates, body: bytes, tokens: int) -> float:
    """What the call costs if all of it is written at the dearest rate."""
    fields = as_object(load(body))
    limit = fields.get("max_tokens", fields.get("max_completion_tokens"))
    if as_object(fields.get("prompt_cache_options")).get("prewarm") is True:
        limit = 0
    if type(limit) is not int or limit < 0:
        raise BadRecord("it sets no limit on output")
    most_tokens = max(len(body) / _BYTES_A_TOKEN, tokens) + _HIDDEN_TOKENS
    return most_tokens * max(rates.input, rates.write, rates.long_write) + limit * rates.output


def send(call: Call, folder: Path, spending: Spending, endpoint: str | None = None) -> Sent:
    """Raises CacheleakError unless the returned usage shows the prefix written or read."""
    if call.rates is None:
        raise CacheleakError(
            f"{call.model} has no known price, so no spending cap could hold. Add it under [[prices]]."
        )
    if not can_send(call):
        raise CacheleakError(f"--send reaches Anthropic and OpenAI only. Send {call.id}.json with your own client.")
    provider, path = _ROUTES[call.provider, call.api]
    address, is_local = _address(endpoint or os.environ.get(f"{provider.variable}_BASE_URL") or provider.address)
    key = os.environ.get(f"{provider.variable}_API_KEY", "").strip()
    if not _KEY.fullmatch(key):
        raise CacheleakError(f"Set {provider.variable}_API_KEY to a key of the workspace that serves this traffic.")
    file = folder / f"{call.id}.json"
    body = file.read_bytes()
    try:
        reserved = most_usd(call.rates, body, call.tokens)
    except BadRecord as error:
        raise CacheleakError(f"{file} cannot be sent: {error}. Run `cacheleak warm` again.") from None

    headers = {"content-type": "application/json", provider.key_header: provider.key_scheme + key}
    request = urllib.request.Request(address + path, body, headers | dict(provider.headers))
    # A proxy would see a plain request, key and all.
    opener = urllib.request.build_opener(_NoRedirects, urllib.request.ProxyHandler({} if is_local else None))
    spending.reserve(reserved)
    try:
        with opener.open(request, timeout=_TIMEOUT_SECONDS) as response:
            usage = read_response(response.read(_LONGEST_REPLY)).usage
    except urllib.error.HTTPError as error:
        if error.code < 500:
            spending.settle(reserved, 0)
        raise CacheleakError(f"{address} answered HTTP {error.code}. {_complaint(error, key)}".strip()) from None
    except (OSError, http.client.HTTPException) as error:
        reason = getattr(error, "reason", error)
        if isinstance(reason, ConnectionRefusedError | socket.gaierror | ssl.SSLCertVerificationError):
            spending.settle(reserved, 0)
        raise CacheleakError(f"Could not call {address}: {str(reason).replace(key, '***')}") from None
    if usage is None or usage.input_tokens is None or is_impossible(usage):
        raise CacheleakError(f"{address} returned no usable usage, so nothing shows that the cache was written.")
    sent = Sent(usage.read_tokens or 0, usage.write_tokens or 0, _cost(usage, call.rates))
    spending.settle(reserved, sent.usd)
    if sent.read_tokens + sent.written_tokens < _SHARE_CACHED * call.tokens:
        raise CacheleakError(
            f"The call cost ${sent.usd:.4f} but cached {sent.read_tokens + sent.written_tokens:,} tokens of about "
            f"{call.tokens:,}. A gateway may be dropping its marker; stop this schedule until that is fixed."
        )
    return sent


def _address(base: str) -> tuple[str, bool]:
    """Without a closing /v1, which one SDK's setting has and the other's has not; and whether it is on this machine."""
    try:
        parts = urlsplit(base.strip())
        sound = bool(parts.hostname and parts.port != 0 and _KEY.fullmatch(base.strip()))
    except ValueError:
        sound = False
    if not sound or parts.username or parts.password or parts.query or parts.fragment:
        raise CacheleakError("The endpoint must be an https:// address with no login or query.")
    try:
        is_local = ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        is_local = parts.hostname == "localhost"
    if parts.scheme != "https" and not (parts.scheme == "http" and is_local):
        raise CacheleakError("The endpoint must use https://, since the key would otherwise travel unencrypted.")
    return parts.geturl().rstrip("/").removesuffix("/v1"), is_local


def _complaint(error: urllib.error.HTTPError, key: str) -> str:
    """Providers quote part of a key that they refuse."""
    try:
        message = str(json.loads(error.read(_LONGEST_REPLY))["error"]["message"])
    except (ValueError, LookupError, TypeError, OSError, RecursionError, http.client.HTTPException):
        return ""
    return "Check the key." if error.code in (401, 403) else KEY_SHAPED.sub("***", message.replace(key, "***"))[:300]


def _cost(usage: Usage, rates: Rates) -> float:
    read, write = usage.read_tokens or 0, usage.write_tokens or 0
    long = write if usage.long_write_tokens is None else usage.long_write_tokens
    plain = (usage.input_tokens or 0) - read - write
    cached = read * rates.read + (write - long) * rates.write + long * rates.long_write
    return plain * rates.input + cached + (usage.output_tokens or 0) * rates.output
