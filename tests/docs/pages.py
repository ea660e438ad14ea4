"""The manual's pages and their code blocks."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    found = FENCE.findall(page.read_text("utf-8"))
    return [code for language, code in found if not languages or language in languages]


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))
