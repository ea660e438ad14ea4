"""What the address of an HTTP call says about it."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

_ADDRESS = re.compile(r"(?:\w+://(?:[^/@]*@)?(?P<host>[^/:?#]*)[^/?#]*)?(?P<path>[^?#]*)")
_PROMPT_PATH = re.compile(
    r"(?:/v1(?:beta)?/messages|/completions|/responses"
    r"|/model/(?P<bedrock>.+)/(?:invoke|invoke-with-response-stream|converse|converse-stream)"
    r"|(?:/models/(?P<google>[^/:]+))?:(?:stream)?(?:generateContent|rawPredict))/?$",
    re.IGNORECASE,
)
_AZURE_DEPLOYMENT = re.compile(r"/openai/deployments/([^/]+)")
_PROVIDERS = {
    "anthropic.com": "anthropic",
    "openai.com": "openai",
    "azure.com": "azure",
    "aiplatform.googleapis.com": "vertex",
    "googleapis.com": "gemini",
    "openrouter.ai": "openrouter",
    "deepseek.com": "deepseek",
    "api.x.ai": "xai",
    "mistral.ai": "mistral",
}


class Endpoint(NamedTuple):
    provider: str | None
    model: str | None
    deployment: str | None


def endpoint_of(url: str) -> Endpoint | None:
    """None unless the address is that of a call to a language model. Its query, which may hold a key, is not read."""
    return _endpoint(url.partition("?")[0][:2000])


@lru_cache(maxsize=256)
def _endpoint(url: str) -> Endpoint | None:
    address = _ADDRESS.match(url)
    path = _PROMPT_PATH.search(address["path"]) if address else None
    if not address or not path:
        return None
    host = (address["host"] or "").lower()
    provider = next((name for suffix, name in _PROVIDERS.items() if host.endswith(suffix)), None)
    if path["bedrock"] or host.startswith("bedrock"):
        provider = "bedrock"
    deployment = _AZURE_DEPLOYMENT.search(address["path"])
    return Endpoint(
        provider,
        unquote(path["bedrock"] or path["google"] or "") or None,
        # On the clouds, each resource or region has a cache of its own.
        f"{host}/{deployment[1]}" if deployment else host if provider in ("azure", "bedrock", "vertex") else None,
    )
