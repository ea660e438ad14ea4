"""The library calls that make a changing value, and those that hand one on."""

import re
from functools import lru_cache

from pipeline.lint.rules import RuleName

_SOURCES: tuple[tuple[re.Pattern[str], RuleName], ...] = (
    (re.compile(r"(?:.*\.)?(?:(?:date|pendulum)\.today|Now\.plainDateISO)"), "current_date"),
    (
        re.compile(
            r"(?:.*\.)?(?:now|utcnow|[dD]atetime\.today|time_ns|Now\.\w+|DateTime\.(?:utc|local))"
            r"|time\.(?:time|ctime|asctime|strftime|localtime|gmtime|monotonic)|strftime_now|Date|moment(?:\.utc)?|dayjs"
        ),
        "current_time",
    ),
    (
        re.compile(r"(?:.*\.)?(?:uuid[1467]|uuid[vV][1467]|randomUUID|nanoid|ulid|ULID|cuid|v4|token_(?:hex|urlsafe))"),
        "random_id",
    ),
    (
        re.compile(
            r"(?:.*\.)?(?:(?:random|secrets)\.(?!seed|Random|default_rng|compare_digest)\w+|Math\.random|urandom"
            r"|randint|randrange|random(?:Int|Bytes)|getRandomValues|shuffle|(?:_|lodash)\.(?:sample|sampleSize|random))"
        ),
        "random_value",
    ),
)
# Given a moment, these convert it; given none, they read the clock.
CLOCKS_WITHOUT_ARGUMENTS = re.compile(
    r"Date|moment(?:\.utc)?|dayjs|DateTime\.\w+|time\.(?:ctime|asctime|\w+ltime|gmtime)"
)
SERIALISERS = frozenset(("json.dumps", "orjson.dumps", "ujson.dumps", "simplejson.dumps", "JSON.stringify"))
SORTED_KEYS = re.compile(r"sort_keys ?= ?(?!False)|OPT_SORT_KEYS|(?i:sort\w{0,20}\()")
PYTHON_MODULES = frozenset(("random", "secrets", "time", "json", "orjson", "ujson", "numpy.random"))
READS_A_FILE = frozenset(("read", "read_text", "readFileSync"))
SETS = frozenset(("set", "frozenset"))
SET_METHODS = frozenset(("union", "intersection", "difference", "symmetric_difference"))
ITERATORS = frozenset(("list", "tuple", "map", "filter", "enumerate", "join", "str"))
FILLS = re.compile(r"format(?:_map|_messages|_prompt)?|(?:safe_)?substitute|render|partial|invoke")
# Functions whose result shows their arguments. Any other function's result is unknown.
CONVERTERS = re.compile(
    r"str|repr|int|float|round|String|Number|list|tuple|dedent|cleandoc|indent|stripIndents?|outdent|floor|ceil|map"
    r"|filter|enumerate|Date|from_?timestamp|strftime|join|from|freeze|(?:format|Format)\w*|\w*Template|from_template"
    r"|from_messages|fromTemplate|fromMessages"
)
# Methods whose result is their receiver, in part or in another spelling.
SHOWS_RECEIVER = re.compile(
    r"[lr]?strip|trim(?:Start|End)?|lower|upper|title|replace(?:All)?|filter|map|flat|slice|substring|substr|split"
    r"|copy|pad(?:Start|End)|encode|decode|strftime|isoformat|astimezone|timestamp|date|time|hex|getTime|to[A-Z_]\w*"
    r"|tz|setZone|utc"
)
MESSAGES = re.compile(r"(?:System|Human|AI|User|Developer|Assistant|Chat)Message(?:PromptTemplate)?|from_system")
MODEL_CALLS = re.compile(
    r"(?:.*\.)?(?:(?:messages|completions|responses)\.(?:create|stream|parse)|a?completion|generate_?[cC]ontent\w*"
    r"|(?:generate|stream)(?:Text|Object)|converse(?:_stream)?|bind_?[tT]ools|(?:[A-Z]\w*)?Agent|create_?\w{0,6}[aA]gent|(?:llm|model)\.a?invoke)"
)
ASKS_A_PERSON = re.compile(r"input|(?:.*\.)?(?:getpass|question|confirm|ask)|(?:click|typer|window|inquirer)\.prompt")

_DAY_ONLY = re.compile(
    r"\.date\b|to(?:Locale)?DateString|toISODate|to_date_string|split\(['\"]T['\"]\)|\(0, ?10\)|\[0?:10\]"
    r"|%-?[YymdBbAaFDx]|YYYY|yyyy|\.(?:year|month|day|weekday|getFullYear|getMonth|getDate)\b"
)
_TIME_OF_DAY = re.compile(r"%-?[HIMSTXcRrsf]|HH|hh|:mm|\bhour\b|timeStyle")


@lru_cache(maxsize=4096)
def rule_for_call(callee: str) -> RuleName | None:
    return next((rule for pattern, rule in _SOURCES if pattern.fullmatch(callee)), None)


def shows_only_date(code: str) -> bool:
    """Whether this way of formatting a moment leaves out the time of day."""
    return bool(_DAY_ONLY.search(code)) and not _TIME_OF_DAY.search(code)
