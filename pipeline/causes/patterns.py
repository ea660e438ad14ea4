"""Spellings of the values that end a cached prefix. Every repeat is bounded, so a search takes linear time."""

import re

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"

ISO_TIMESTAMP = re.compile(r"(?<!\d)\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?:Z|[+-]\d\d:?\d\d)?")
CLOCK = re.compile(
    r"(?<![\d:])(?:[01]?\d|2[0-3])(?::| ?[hH時时点시] ?)[0-5]\d(?!\d)"
    r"|(?<![\d.])(?:[01]\d|2[0-3])\.[0-5]\d\.[0-5]\d(?![\d.]\d)"
    r"|(?<!\d)\d{1,2}[時时点시] ?\d{1,2}[分분]"
    r"|(?<![\w.])\d{1,2}(?:\.\d\d)? ?(?:[AaPp]\.?[Mm]\b|Uhr\b|o'clock)"
)
DATE = re.compile(
    r"(?<![\w-])(?:19|20)\d\d[-/.][01]?\d[-/.][0-3]?\d(?!\d)"
    r"|(?<![\w-])[0-3]?\d[-/.][0-3]?\d[-/.](?:19|20)\d\d(?!\d)"
    r"|(?<!\d)\d{4} ?[年년] ?\d{1,2} ?[月월]"
    r"|(?<!\w)20\d\d[01]\d[0-3]\d[T_-]?[0-2]\d[0-5]\d(?:[0-5]\d)?Z?(?!\w)"
    rf"|\b{_MONTH} \d{{1,2}}(?:st|nd|rd|th)?,? \d{{4}}\b"
    r"|(?<!\w)[0-3]?\d(?:\.|er|st|nd|rd|th)? (?:de |of )?[^\W\d]{3,12}\.?,? (?:de )?20\d\d(?!\d)"
)
EPOCH = re.compile(r"(?<![\w.-])1[6-9]\d{8}(?:\d{3}){0,3}(?:\.\d{1,9})?(?![\w-])")
UUID = re.compile(r"(?<![0-9a-fA-F])[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}(?![0-9a-fA-F])")
# The words that introduce a value which belongs to one user or conversation.
PERSONAL_LABEL = re.compile(
    r"(?i)(?<![a-z])(?:user|customer|tenant|account|client|member|org|organi[sz]ation|company|workspace|session"
    r"|conversation|thread|patient|student|employee|sandbox|name|e-?mail|plan)(?:s|[ _-]?(?:id|name))?(?![a-z])"
)
# Credentials, addresses and other long opaque strings, which a report never quotes.
KEY_SHAPED = re.compile(
    r"(?i:(?<=bearer )|(?<=basic ))[\w+/=.~-]{8,4096}"
    r"|(?i:(?:password|passwd|secret|token|api[ _-]?key)[\"']? ?(?:[:=]|is\b) ?[\"']?)[^\s\"']{4,4096}"
    r"|(?<![\w.+-])[\w.+-]{1,64}(?::[^\s@/]{1,256})?@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}"
    r"|(?<![A-Za-z0-9_-])(?:sk|pk|rk|ghp|gho|xox[a-z]|AKIA|ASIA|AIza)(?:[_-]|(?=[A-Z0-9]))[A-Za-z0-9_-]{8,4096}"
    r"|(?<![A-Za-z0-9_+=-])(?=[A-Za-z_+=-]{0,64}\d)[A-Za-z0-9_+=-]{20,4096}"
)
