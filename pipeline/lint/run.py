"""Lints files and folders."""

import re
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pipeline.errors import BadRecord, CacheleakError
from pipeline.executors import run_shards
from pipeline.lint import files
from pipeline.lint.hits import Hit, Linted, lint_source
from pipeline.lint.text import opens_system_prompt
from pipeline.result import Problem

# Every way in which the rules recognise a prompt involves one of these words.
_PROMPT_WORDS = re.compile(
    r"prompt|role|system|instruction|preamble|persona|backstory|tool|you are|you're|act as|model|llm|agent|schema"
    r"|parameters|message\(|messages\.|completion|generate|responses\.|converse|\(.(?:user|human|developer)"
)
_BATCH_FILES = 200  # fewer are not worth starting a process for
_OPENING_CHARS = 400
_MINIFIED_LINE_CHARS = 500


class LintReport(NamedTuple):
    hits: list[Hit]
    files: int
    problems: list[Problem]
    failed: bool  # a file that was asked for by name is unreadable, or more than a tenth of all are

    def complaints(self) -> list[str]:
        return [f"{problem}." for problem in self.problems]


def lint_paths(
    paths: Iterable[Path], model: str | None = None, *, detect: bool = False, executor: Executor | None = None
) -> LintReport:
    """A named file is taken to hold prompts. With `detect`, it is judged as one found in a folder would be."""
    found = list(dict(_candidates(paths, detect)).items())
    if not found and not detect:
        raise CacheleakError(
            "Found no prompt, template, Python or JavaScript file. Name a file to lint it as a prompt."
        )
    batches = [found[start : start + _BATCH_FILES] for start in range(0, len(found), _BATCH_FILES)]
    reports = list(run_shards(executor, partial(_lint_batch, model), batches))
    problems = [problem for report in reports for problem in report.problems]
    failed = any(report.failed for report in reports) or (len(problems) > len(found) / 10 and not detect)
    return LintReport([hit for report in reports for hit in report.hits], len(found), problems, failed)


def _lint_batch(model: str | None, batch: list[tuple[Path, str | None]]) -> LintReport:
    hits: list[Hit] = []
    problems: list[Problem] = []
    failed = False
    for path, label in batch:
        try:
            linted = _lint_file(path, label, model)
            hits += linted.hits
            if linted.syntax_error_line is None:
                continue
            problems.append(Problem(source=str(path), line=linted.syntax_error_line, cause="syntax error"))
        except BadRecord as error:
            problems.append(Problem(source=str(path), cause=str(error)))
        failed = failed or label is None
    return LintReport(hits, len(batch), problems, failed)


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
        if not source.strip() and path.name != "__init__.py":  # which `src/*.py` takes in
            raise BadRecord("the file is empty")
    elif suffix in files.GRAMMARS:
        minified = len(source) > 10_000 and len(source) > _MINIFIED_LINE_CHARS * (source.count("\n") + 1)
        if minified or not _PROMPT_WORDS.search(source.lower()):
            return Linted([], None)
    elif suffix in files.TEXTS and not (all_prompts or opens_system_prompt(source[:_OPENING_CHARS])):
        return Linted([], None)
    if "\0" in source and (label is None or suffix not in files.GRAMMARS):
        raise BadRecord("holds NUL bytes, so it is not plain text; save it as UTF-8")
    return lint_source(source, str(path), model, all_prompts=all_prompts)
