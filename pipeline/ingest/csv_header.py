"""Where a CSV file's column names are, below any title that a spreadsheet or an export put above them."""

import re
from typing import NamedTuple

_LINES_TRIED = 12
_NAME = re.compile(rb' *+(?:"?[A-Za-z_@][\w.@ ()\[\]/-]*+"?)? *+')


class Header(NamedTuple):
    names: int
    lines_above: int
    delimiter: str


def find_header(head: bytes) -> Header | None:
    """Of the first lines that hold nothing but names, the one with the most. None if the file is not CSV."""
    headers = []
    for number, line in enumerate(head.removeprefix(b"\xef\xbb\xbf").splitlines()[:_LINES_TRIED]):
        if line.startswith(b"{"):
            return None
        if b"{" in line:
            break
        delimiter = max((b",", b";", b"\t"), key=line.count)
        cells = line.split(delimiter)
        if all(map(_NAME.fullmatch, cells)) and (names := sum(bool(cell.strip()) for cell in cells)) > 1:
            headers.append(Header(names, number, delimiter.decode()))
    return max(headers, key=lambda header: header.names, default=None)
