"""Writes docs/commands.md from the commands' own help: `make docs`."""

from pathlib import Path

import click

from jobs.cli import SECTIONS, SUMMARIES, cli

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
OPENING = """# Commands

`make docs` writes this page from each command's `--help`. See also the [settings](settings.md) and the
[exit codes](operations.md#exit-codes).

| For | Command | Does |
|---|---|---|
"""


def reference():
    rows = [
        f"| {'' if number else title} | [`{name}`](#{name}) | {summary} |\n"
        for title, summaries in SECTIONS.items()
        for number, (name, summary) in enumerate(summaries.items())
    ]
    return OPENING + "".join(rows) + "".join(f"\n## {name}\n\n```text\n{help_of(name)}\n```\n" for name in SUMMARIES)


def help_of(name):
    root = click.Context(cli, info_name="cacheleak", terminal_width=110, **cli.context_settings)
    return click.Context(cli.get_command(root, name), root, name).get_help()


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
