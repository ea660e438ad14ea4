"""Lints files and folders."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pipeline.errors import BadRecord, CacheleakError
from pipeline.lint import files
from pipeline.lint.hits import Hit, Linted, lint_source
from pipeline.lint.text import opens_system_prompt
from pipeline.result import Problem

# Every way in which the rules recognise a prompt involves one of these words.
_PROMPT_WORDS = re.compile(
    r"prompt|role|system|instruction|preamble|persona|backstory|tool|you are|you're|act as|model|llm|agent|schema"
    r"|parameters|message\(|messages\.|completion|generate|responses\.|converse|\(.(?:user|human|developer)"
)
_OPENING_CHARS = 400
_MINIFIED_LINE_CHARS = 500


class LintReport(NamedTuple):
    hits: list[Hit]
    files: int
    problems: list[Problem]
    failed: bool  # a file that was asked for by name is unreadable, or more than a tenth of all are


def lint_paths(paths: Iterable[Path], model: str | None = None, *, detect: bool = False) -> LintReport:
    """A named file is taken to hold prompts. With `detect`, it is judged as one found in a folder would be."""
    hits: list[Hit] = []
    problems: list[Problem] = []
    count, failed = 0, False
    for path, label in dict(_candidates(paths, detect)).items():
        count += 1
        try:
            linted = _lint_file(path, label, model)
            hits += linted.hits
            if linted.syntax_error_line is None:
                continue
            problems.append(Problem(source=str(path), line=linted.syntax_error_line, cause="syntax error"))
        except BadRecord as error:
            problems.append(Problem(source=str(path), cause=str(error)))
        failed = failed or label is None
    if not count and not detect:
        raise CacheleakError(
            "Found no prompt, template, Python or JavaScript file. Name a file to lint it as a prompt."
        )
    return LintReport(hits, count, problems, failed or (len(problems) > count / 10 and not detect))


def _candidates(paths: Iterable[Path], detect: bool) -> Iterator[tuple[Path, str | None]]:
    """Each file, with the part of its path to judge it by unless it was asked for by name."""
    for path in paths:
        if path.is_dir():
            folder = path.resolve().name
            yield from ((file, f"{folder}/{file.relative_to(path).as_posix()}") for file in files.files_in(path))
        elif not detect:
            yield path, None
        elif not files.is_skipped(path):
            yield path, path.as_posix()


def _lint_file(path: Path, label: str | None, model: str | None) -> Linted:
    suffix = path.suffix.lower()
    if label is not None and suffix not in files.GRAMMARS and files.is_documentation(label):
        return Linted([], None)
    all_prompts = label is None or suffix in files.PROMPT_FILES or files.is_named_for_prompts(label)
    if suffix == ".json" and not all_prompts:  # data, which can be of any size
        return Linted([], None)
    source = files.read_source(path)
    if label is None:
        if not source.strip():
            raise BadRecord("the file is empty")
    elif suffix in files.GRAMMARS:
        minified = len(source) > 10_000 and len(source) > _MINIFIED_LINE_CHARS * (source.count("\n") + 1)
        if minified or not _PROMPT_WORDS.search(source.lower()):
            return Linted([], None)
    elif suffix in files.TEXTS and not (all_prompts or opens_system_prompt(source[:_OPENING_CHARS])):
        return Linted([], None)
    if "\0" in source and suffix not in files.GRAMMARS:
        raise BadRecord("not UTF-8 text; save it as UTF-8")
    return lint_source(source, str(path), model, all_prompts=all_prompts)
