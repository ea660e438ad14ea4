"""The models that scenarios call: how each one caches, and what it charges."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Target:
    provider: str
    model: str
    api: str  # the shape of the body
    cache: str  # "lookback" (Claude), "boundary" (GPT-5.6), "interval" or "unit" (DeepSeek)
    input_price: float  # US dollars a million tokens
    read: float = 0.1  # this and `write` are multiples of the input price
    write: dict = field(default_factory=dict)  # by lifetime
    minimum: int = 1024
    step: int = 128
    seconds: int = 1800  # how long an automatic cache keeps an unused prefix
    system_first: bool = False  # ahead of the tools
    drops_thinking: bool = False  # on the server, at each new user turn
    priced: bool = True  # the product can know the price
    size: int = 1  # stretches shared text, to clear a high minimum or a coarse step

    @property
    def has_markers(self):
        return self.cache in ("lookback", "boundary")


CLAUDE = Target("anthropic", "claude-sonnet-4-6", "anthropic", "lookback", 3.0, write={"short": 1.25, "long": 2.0})
CLAUDE_45 = replace(CLAUDE, model="claude-sonnet-4-5", drops_thinking=True)
HAIKU = replace(CLAUDE_45, model="claude-haiku-4-5", input_price=1.0, minimum=4096, size=2)
CLAUDE_55 = replace(CLAUDE, model="claude-sonnet-5-5", input_price=2.0, read=0.05, minimum=512)
CLAUDE_AS_CHAT = replace(CLAUDE, api="chat")
VERTEX = replace(CLAUDE, provider="vertex")
BEDROCK = replace(CLAUDE, provider="bedrock", model="global.anthropic.claude-sonnet-4-6", api="converse")
BEDROCK_INVOKE = replace(BEDROCK, api="anthropic")
UNPRICED_CLAUDE = replace(CLAUDE, model="claude-nimbus-9", priced=False, size=2)

GPT_41 = Target("openai", "gpt-4.1", "chat", "interval", 2.0, read=0.25)
GPT_4O = replace(GPT_41, model="gpt-4o", input_price=2.5, read=0.5)
GPT_5 = Target("openai", "gpt-5", "responses", "interval", 1.25)
GPT_51 = replace(GPT_5, model="gpt-5.1")
AZURE = replace(GPT_41, provider="azure", seconds=420)
GPT_56 = Target("openai", "gpt-5.6-terra", "responses", "boundary", 2.0, write={"short": 1.25, "long": 2.5})
GPT_56_CHAT = replace(GPT_56, api="chat")

GEMINI = Target(
    "gemini",
    "gemini-2.5-pro",
    "gemini",
    "interval",
    1.5,
    minimum=2048,
    step=1024,
    seconds=300,
    system_first=True,
    size=4,
)
DEEPSEEK = Target(
    "deepseek",
    "deepseek-v4-pro",
    "chat",
    "unit",
    0.66,
    read=1 / 30,
    minimum=64,
    step=64,
    seconds=7200,
    system_first=True,
)
VLLM = Target("vllm", "acme-instruct-70b", "chat", "interval", 1.0, minimum=16, step=16, seconds=3600, priced=False)
