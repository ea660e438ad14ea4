"""From the sources that a user names to the files behind them."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from fnmatch import fnmatchcase

from pipeline.errors import CacheleakError
from pipeline.store.files import Entry, Files, files_at, full_address, is_remote, reason
from pipeline.window import Window

STANDARD_INPUT = Entry("-", "pipe")
GLOB = re.compile(r"[*?\[]")
# 2027-01-02, 20270102, dt=2027-01-02, 2027/01/02, year=2027/month=1/day=2, y=2027/m=01/d=02
DATE_FOLDER = re.compile(
    r"/(?:\w+=)?(20\d\d)[-_]?(\d\d)[-_]?(\d\d)(?:[-T_ ]\d\d)?$"
    r"|/(?:y\w*=)?(20\d\d)/(?:m\w*=)?(\d\d?)/(?:d\w*=)?(\d\d?)$",
    re.ASCII | re.IGNORECASE,
)
NEVER_LOGS = {".cacheleak", ".git", ".venv", "node_modules", "__pycache__"}
WIDEST_WALK = 2000  # with more folders than this on one level, a bucket is cheaper to list whole


def list_files(sources: Sequence[str], window: Window | None = None, leave_out: str | None = None) -> list[Entry]:
    """Each file once, by address. Date folders more than a day from the window are not listed."""
    found: dict[str, Entry] = {}
    for source in sources:
        if source == "-":
            found[source] = STANDARD_INPUT
            continue
        address = full_address(source)
        try:
            entries = _Walk(files_at(address), window or Window(), leave_out).source(address)
        except OSError as error:
            raise CacheleakError(f"Cannot list {error.filename or source}: {reason(error)}.") from error
        if entries is None:
            raise CacheleakError(
                f"{source}: {'nothing matches this pattern' if GLOB.search(source) else 'no such file or folder'}. "
                "Name a log file, a folder, a glob, - for standard input, or an s3://, gs:// or az:// address."
            )
        found |= {entry.address: entry for entry in entries}
    return sorted(found.values())


def folder_date(folder: str) -> date | None:
    if match := DATE_FOLDER.search(folder):
        try:
            return date(*(int(number) for number in match.groups() if number))
        except ValueError:
            pass
    return None


class _Walk:
    def __init__(self, files: Files, window: Window, leave_out: str | None) -> None:
        self.files, self.leave_out = files, leave_out
        self.first = window.start.date() - timedelta(days=1) if window.start else date.min
        self.last = (window.end - timedelta.resolution).date() + timedelta(days=1) if window.end else date.max
        self.by_date = window != Window()

    def source(self, address: str) -> list[Entry] | None:
        if entry := self.files.entry(address):
            return list(self.below([address])) if entry.kind == "folder" else [entry]
        if not (magic := GLOB.search(address)):
            return None
        root = address[: address.rfind("/", 0, magic.start())]
        matches = self.matching([root], address[len(root) + 1 :].split("/"))
        files = [entry for entry in matches if entry.kind == "file"]
        folders = [entry.address for entry in matches if entry.kind == "folder" and self.wanted(entry.address)]
        return files + list(self.below(folders)) if matches else None

    def matching(self, folders: list[str], patterns: list[str]) -> list[Entry]:
        pattern, *rest = patterns
        entries = self.children(folders)
        if pattern == "**" and rest:
            deeper = self.subfolders(entries)
            return self.matching(folders, rest) + (self.matching(deeper, patterns) if deeper else [])
        matches = [entry for entry in entries if fnmatchcase(entry.name, pattern)]
        return self.matching(self.subfolders(matches), rest) if rest else matches

    def below(self, folders: list[str]) -> Iterator[Entry]:
        while folders:
            # A bucket lists a whole tree in one paged request, but cannot leave folders out of it.
            selective = self.by_date and self.files.lists_one_level and len(folders) <= WIDEST_WALK
            whole = is_remote(folders[0]) and not selective
            entries = self.children(folders, recursive=whole)
            unwanted = {entry.address for entry in entries if entry.kind == "folder" and not self.wanted(entry.address)}
            files = (entry for entry in entries if entry.kind == "file")
            yield from (file for file in files if not (whole and unwanted and _within(file.address, unwanted)))
            folders = [] if whole else self.subfolders(entries)

    def children(self, folders: list[str], recursive: bool = False) -> list[Entry]:
        listings = self.files.map(lambda folder: self.files.entries(folder, recursive), folders)
        return [entry for listing in listings for entry in listing]

    def subfolders(self, entries: list[Entry]) -> list[str]:
        return [entry.address for entry in entries if entry.kind == "folder" and self.wanted(entry.address)]

    def wanted(self, folder: str) -> bool:
        if folder == self.leave_out or folder.rpartition("/")[2] in NEVER_LOGS:
            return False
        day = folder_date(folder) if self.by_date else None
        return day is None or self.first <= day <= self.last


def _within(address: str, folders: set[str]) -> bool:
    while address := address.rpartition("/")[0]:
        if address in folders:
            return True
    return False
