"""The manual's links lead somewhere, and its examples are ones that the product takes."""

import re
import shlex
import tomllib
from itertools import takewhile

import click
import pytest

from jobs.cli import SUMMARIES, cli
from pipeline.settings import OTHER_VARIABLES, Settings, load_settings
from tests.docs import command_reference
from tests.docs.pages import PAGES, ROOT, blocks, prose

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(*languages):
    return [
        pytest.param(code, id=f"{page.name} {number}")
        for page in PAGES
        for number, code in enumerate(blocks(page, *languages), 1)
    ]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links(page):
    broken = []
    for link in re.findall(r"\]\((?!https?://)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_every_command_is_documented_as_it_is():
    assert command_reference.PAGE.read_text("utf-8") == command_reference.reference(), "run `make docs`"


def test_every_setting_and_variable_is_documented():
    page = (ROOT / "docs/settings.md").read_text("utf-8")
    names = [*Settings.__struct_fields__, *(f"CACHELEAK_{name}" for name in OTHER_VARIABLES)]
    assert [name for name in names if f"`{name}`" not in page] == []


@each_page
def test_commands_have_the_flags_that_they_are_shown_with(page):
    code = "\n".join(blocks(page, "sh", "bash", "console", "text", "yaml", "ini")).replace("\\\n", " ")
    lines = re.findall(r"(?m)(?:^ *|\$ |run: |[|&] |bin/)cacheleak ([a-z]+ .*)$", code)
    lines += re.findall(r"`cacheleak ([a-z]+[^`\n]*)`", prose(page))
    wrong = []
    for line in lines:
        name, *words = takewhile(lambda word: word not in ("|", ">", "&&"), shlex.split(line, comments=True))
        command = cli.get_command(click.Context(cli), name) if name in SUMMARIES else None
        flags = {word.partition("=")[0] for word in words if word.startswith("--")}
        if not command or flags - {"--help", *(flag for parameter in command.params for flag in parameter.opts)}:
            wrong.append(line)
    assert wrong == []


@each_page
def test_make_targets_exist(page):
    targets = set(re.findall(r"(?m)^([a-z]+):", (ROOT / "Makefile").read_text()))
    assert set(re.findall(r"(?m)^make ([a-z]+)", "\n".join(blocks(page, "sh")))) <= targets
    assert set(re.findall(r"`make ([a-z]+)", prose(page))) <= targets


@pytest.mark.parametrize("code", examples("toml"))
def test_settings_load(code, tmp_path):
    (tmp_path / "example.toml").write_text(code, "utf-8")
    settings = load_settings(path=tmp_path / "example.toml")
    assert all(getattr(settings, name) is not None for name in tomllib.loads(code))
