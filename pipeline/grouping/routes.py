"""Ids in a route's path, so that /orders/123 and /orders/456 are one route. Only a segment's shape decides."""

import re

ID = "{id}"

_PATH = re.compile(r"(?:[A-Z]{3,7} )?(?:https?://[^/]*)?/")
_LOGIN = re.compile(r"://[^/]*@")
_PLAIN_ID = re.compile(r"\d+|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_OTHER_ID = re.compile(
    r"(?:[A-Za-z]{1,12}[_:-])?"  # a kind, as in cus_ or ORD-
    r"(?:[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
    r"|(?=[a-fA-F]*\d)[0-9a-fA-F]{8,}"
    r"|[A-Za-z]{0,3}\d{5,}"
    r"|(?=(?:[A-Za-z]*\d+[A-Za-z]){2})[A-Za-z0-9]{12,}"  # digits scattered among letters, unlike in a name
    r"|(?=[A-Za-z]*\d)(?=(?:[A-Za-z0-9]*?[a-z0-9][A-Z0-9][A-Z0-9]){2})[A-Za-z0-9]{14,}"
    r"|(?=(?:[A-Za-z]*?[a-z][A-Z][A-Z]){3})[A-Za-z]{14,}"  # more runs of capitals than a name has acronyms
    r"|\d{4}-\d\d-\d\d(?:T[\d:.]+Z?)?)"
    r"|[A-Z]{1,5}-\d{2,}(?:-\d+)*"
    r"|[^@]+(?:@|%40)[\w.-]+\.[a-z]{2,}"
)
_VERSION_WORDS = ("api", "v", "version")
_LONGEST_SEGMENT = 200


def without_secrets(route: str) -> str:
    """An address without its query and its login, either of which can hold a key."""
    if ("?" in route or "#" in route or "@" in route) and _PATH.match(route):
        return _LOGIN.sub("://", re.split("[?#]", route, maxsplit=1)[0], count=1)
    return route


def collapse_ids(route: str) -> str:
    """A name that is not a URL's path loses only numbers and UUIDs, since it may be a test's or a model's."""
    is_path = _PATH.match(route) is not None
    segments = without_secrets(route).split("/")
    collapsed = segments[:1]
    for segment in segments[1:]:
        is_version = collapsed[-1].lower() in _VERSION_WORDS and (len(segment) <= 2 or segment[4:5] == "-")
        is_id = _PLAIN_ID.fullmatch(segment) or (
            is_path and (len(segment) > _LONGEST_SEGMENT or _OTHER_ID.fullmatch(segment))
        )
        collapsed.append(ID if is_id and not is_version else segment)
    return "/".join(collapsed)
