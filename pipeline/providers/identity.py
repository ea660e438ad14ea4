"""One spelling for each provider and model, since loggers and gateways each have their own."""

import re
from functools import lru_cache

UNKNOWN = "unknown"

_SPELLINGS = {
    "anthropic": "anthropic claude",
    "bedrock": "bedrock aws aws_bedrock amazon amazon_bedrock bedrock_converse amazon_bedrock_converse "
    "anthropic_bedrock bedrock_mantle",
    "vertex": "vertex vertexai vertex_ai vertex_ai_beta gcp_vertex_ai google_vertex google_vertexai "
    "google_vertex_ai anthropic_vertex google_cloud",
    "openai": "openai open_ai text_completion_openai openai_chat openai_responses",
    "azure": "azure azure_ai azure_openai azure_text azure_ai_openai azure_ai_inference az_ai_openai "
    "az_ai_inference foundry",
    "gemini": "gemini google gcp_gemini gcp_gen_ai google_genai google_gla google_ai google_ai_studio "
    "google_generative_ai",
    "deepseek": "deepseek",
    "xai": "xai x_ai grok",
    "mistral": "mistral mistralai mistral_ai codestral",
    "openrouter": "openrouter open_router",
    "vllm": "vllm hosted_vllm",
    "sglang": "sglang",
    "ollama": "ollama ollama_chat",
    "groq": "groq",
    "together": "together together_ai togetherai",
    "fireworks": "fireworks fireworks_ai",
    "cerebras": "cerebras",
    UNKNOWN: "unknown none litellm litellm_proxy langchain",
}
_PROVIDERS = {spelling: provider for provider, spellings in _SPELLINGS.items() for spelling in spellings.split()}
# Where the prefix of a model's name is its author's, which is part of the name.
_MARKETPLACES = ("openrouter", "vllm", "sglang", "ollama", "groq", "together", "fireworks", "cerebras")
# These often name only the SDK that made the call.
_SDK_NAMES = (UNKNOWN, "openai", "anthropic")
_HOSTS_BY_MODEL = [
    (provider, re.compile(pattern))
    for provider, pattern in (
        ("bedrock", r"([a-z-]+\.)?(anthropic|amazon|meta|mistral|cohere|openai|deepseek|qwen)\.[a-z]"),
        ("vertex", r"claude-.*@"),
        ("anthropic", r"claude-"),
        ("openai", r"(ft:)?(gpt-(?!oss)|chatgpt-|o\d(-|$)|codex-)"),
        ("gemini", r"gemini-"),
        ("deepseek", r"deepseek-"),
        ("xai", r"grok-"),
        ("mistral", r"(mistral|ministral|magistral|codestral|devstral|pixtral|voxtral)-"),
    )
]
_RESOURCE_PATH = re.compile(
    r"(?:^|/)(?:models|converse|invoke|responses)/|^arn:[^/]*:(?:inference-profile|foundation-model)/"
)


@lru_cache(maxsize=4096)
def identify(provider: str | None, model: str | None) -> tuple[str, str]:
    """The provider whose cache served the call, and the model's name without any routing prefix."""
    logged = (provider or "").strip().lower()
    host = _known_provider(logged) or logged or UNKNOWN
    name = (model or "").strip().lower().removeprefix("@")
    if name.startswith("arn:aws") and host == UNKNOWN:
        host = "bedrock"
    while "/" in name:
        prefix, rest = name.split("/", 1)
        routed = _known_provider(prefix)
        is_author = host in _MARKETPLACES or host not in _SPELLINGS
        if prefix == logged or routed in (host, UNKNOWN) or (routed and not is_author):
            name = rest
            if host in _SDK_NAMES and routed and routed != UNKNOWN:
                host = routed
        else:
            break
    if host not in _MARKETPLACES:
        name = _RESOURCE_PATH.split(name)[-1]
    if host == "gemini" and name.startswith("claude-"):
        host = "vertex"
    elif host in _SDK_NAMES:
        host = next((vendor for vendor, pattern in _HOSTS_BY_MODEL if pattern.match(name)), host)
    return host, name or UNKNOWN


def _known_provider(spelling: str) -> str | None:
    return _PROVIDERS.get(re.sub(r"[ .-]", "_", spelling))
