"""Which files may hold prompts, and their text."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pipeline.errors import BadRecord
from pipeline.lint.syntax import Grammar

LARGEST_FILE = 8_000_000

GRAMMARS: dict[str, Grammar] = {
    ".py": "python",
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx", ".tsx"), "tsx"),
}
DOCUMENTS = frozenset((".yaml", ".yml", ".toml", ".json"))
PROMPT_FILES = frozenset((".prompt", ".prompty"))
TEXTS = PROMPT_FILES | {".txt", ".md", ".j2", ".jinja", ".jinja2", ".hbs", ".mustache", ".liquid", ".tmpl", ".tpl"}

# Other people's code, build output, and tests, whose prompts no customer waits for.
_SKIPPED_FOLDERS = frozenset(
    "node_modules site-packages venv vendor dist build __pycache__ test tests __tests__ __mocks__ e2e locales".split()  # noqa: SIM905
)
_SKIPPED_FILES = re.compile(r"(?i)test_.*|.*[._](?:test|spec|min|d|bundle)\.\w+|(?:readme|changelog|license)\b.*")
_PROMPT_PATH = re.compile(r"(?i)prompt|(?<![a-z])(?:persona|instruction)s?(?![a-z])|(?:^|/)system\.[^/]*$")
_DOCUMENTATION = re.compile(r"(?i)(?:^|/)(?:docs?|documentation|blog|website)/")


def files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in _SKIPPED_FOLDERS and not name.startswith("."))
        yield from (path for name in sorted(files) if may_hold_prompts(path := Path(parent, name)))


def may_hold_prompts(path: Path) -> bool:
    suffix = path.suffix.lower()
    known = suffix in GRAMMARS or suffix in DOCUMENTS or suffix in TEXTS
    return known and not _SKIPPED_FILES.fullmatch(path.name) and path.is_file()


def is_skipped(path: Path) -> bool:
    return not may_hold_prompts(path) or not _SKIPPED_FOLDERS.isdisjoint(path.parts)


def is_documentation(path: str) -> bool:
    return _DOCUMENTATION.search(path) is not None


def is_named_for_prompts(path: str) -> bool:
    return _PROMPT_PATH.search(path) is not None


def read_source(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            source = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise BadRecord(error.strerror or "cannot be read") from error
    if len(source) > LARGEST_FILE:
        raise BadRecord(f"longer than the limit of {LARGEST_FILE:,} characters")
    return source
