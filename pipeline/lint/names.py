"""What the name of a variable, key or function says about its value."""

import re
from functools import lru_cache

from pipeline.causes.patterns import PERSONAL_LABEL
from pipeline.lint.rules import RuleName

_LONGEST_NAME = 120
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

_NOW = r"(?:current|local|utc|now|today)"
_TIME = re.compile(
    rf"(?:.* )?(?:now|utcnow|{_NOW} (?:date (?:and )?)?(?:time|datetime|timestamp))(?: (?:str|string|utc|iso|local))?"
    r"|datetime|date time|timestamp"
)
_DATE = re.compile(rf"(?:.* )?(?:todays?|(?:{_NOW}|todays) date|current day)(?: (?:str|string|utc|iso|local))?")
_NEW_ID = re.compile(r"(?:.* )?(?:(?:request|trace|correlation) (?:id|uuid)|nonce)")
_PERSONAL = re.compile(
    r"(?:.* )?(?:(?!(?:first|last|full|display) name)(\w+) "
    r"(?:id|uuid|(?:first |last |full |display )?name|email|plan|tier)|username|tenant)"
)
# These introduce a personal value in prose, but own none in code: `client.name`, `plan.id`, `company_name`.
_NOT_OWNERS = frozenset(("name", "email", "plan", "client", "company", "member"))

_PROMPT = re.compile(
    r"(?:.* )?(?:prompts?|system (?:message|msg|content|text|instructions?))"
    r"(?: (?:template|tmpl|text|str|string|parts|lines|sections|content|prefix|header|base|v))*"
    r"|(?:system|user) template"
)
_MAYBE_PROMPT = re.compile(r"(?:.* )?(?:instructions?|preamble|persona|backstory)(?: template| text)?")
_TOOLS = re.compile(r"(?:.* )?(?:tools|tool (?:list|definitions|defs|schemas|specs))")
_FILTER = re.compile(r"\b(?:exclude|ignore|disable|allow|block|deni|deny|protect|miss|unknown|skip)")
_HISTORY = re.compile(r"(?:.* )?(?:history|messages|conversation|turns|transcript)")
_STABLE_TEXT = re.compile(r"(?:.* )?(?:system prompt|base prompt|instructions|rules|guidelines|policy|policies)")
_CONSTANT_TEXT = re.compile(r"(?:.* )?(?:text|template|docs|manual|guide|faq|examples|knowledge(?: base)?|context)")
_PER_REQUEST = re.compile(
    r"(?:.* )?(?:results?|responses?|outputs?|inputs?|messages?|msg|history|errors?|args|arguments|content|events?"
    r"|payload|observations?|quer(?:y|ies)|questions?|answers?|transcript|conversation)(?: .*)?"
)


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """`req.currentUser_ID` as "req current user id"."""
    return " ".join(_WORD.findall(name[-_LONGEST_NAME:])).lower()


def rule_for_variable(name: str) -> RuleName | None:
    spoken = words(name)
    if _TIME.fullmatch(spoken):
        return "current_time"
    if _DATE.fullmatch(spoken):
        return "current_date"
    if _NEW_ID.fullmatch(spoken):
        return "random_id"
    if personal := _PERSONAL.fullmatch(spoken):
        owner = personal[1]
        if owner is None or (owner not in _NOT_OWNERS and PERSONAL_LABEL.fullmatch(owner)):
            return "per_user_value"
    return None


@lru_cache(maxsize=4096)
def names_prompt(name: str, file_uses_model: bool) -> bool:
    spoken = words(name)
    maybe = _MAYBE_PROMPT.fullmatch(spoken) or name.rpartition(".")[2].lower() == "system"
    return bool(_PROMPT.fullmatch(spoken) or (file_uses_model and maybe))


def names_tools(name: str) -> bool:
    """Not a list that only says which tools to leave in or out."""
    return bool(_TOOLS.fullmatch(words(name))) and not _FILTER.search(words(name))


def names_history(name: str) -> bool:
    return bool(_HISTORY.fullmatch(words(name)))


def names_stable_text(name: str) -> bool:
    """Text that is defined elsewhere, so that its length is unknown."""
    constant = name.isupper() and (names_prompt(name, True) or _CONSTANT_TEXT.fullmatch(words(name)))
    return bool(constant or _STABLE_TEXT.fullmatch(words(name)))


def names_request_data(name: str) -> bool:
    """Data that is new on each request, whatever the order of its keys."""
    return bool(_PER_REQUEST.fullmatch(words(name)))
