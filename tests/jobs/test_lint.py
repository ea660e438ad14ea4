"""`cacheleak lint`: which files it reads, what it prints and how it exits."""

import json
from pathlib import Path

import pytest
import yaml

PROMPT = "Current time: 2026-05-24T10:34:00Z\n" + "word" * 4000
CODE = 'import time\nprompt = f"{time.time()} ' + "word " * 20 + '"\n'


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)

    def write_files(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)

    return write_files


def hits_of(done):
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    "content", [PROMPT, "\ufeff" + PROMPT, PROMPT.replace("\n", "\r\n")], ids=["plain", "byte-order mark", "CRLF"]
)
def test_json(cacheleak, write, content):
    write({"a.txt": content})
    done = cacheleak("lint", "a.txt", "--json")
    [hit] = hits_of(done)
    assert done.exit_code == 1
    assert hit.items() >= {"path": "a.txt", "line": 1, "column": 15, "tokens_after": 4005, "usd_per_day": None}.items()


def test_a_folder_gives_only_its_prompts(cacheleak, write):
    wanted = {
        "app/a.py": CODE,
        "b.md": f"You are a support agent. {PROMPT}",
        "c.prompt": PROMPT,
        "prompts/d.txt": PROMPT,
    }
    others = {"notes.txt": PROMPT, "prompts/README.md": PROMPT, "docs/prompts.md": PROMPT, "mail.j2": PROMPT}
    skipped = dict.fromkeys(("node_modules/a.py", ".venv/a.py", "tests/a.py", "test_a.py"), CODE)
    write({f"project/{name}": text for name, text in (wanted | others | skipped | {"__init__.py": ""}).items()})
    assert sorted(hit["path"] for hit in hits_of(cacheleak("lint", "project", "--json"))) == [
        f"project/{n}" for n in wanted
    ]


def test_many_files_give_their_hits_in_order(cacheleak, write):
    names = [f"app/{number:03}.py" for number in range(450)]
    write(dict.fromkeys(names, CODE))
    assert [hit["path"] for hit in hits_of(cacheleak("lint", "app", "--json"))] == names


def test_a_package_marker_may_be_empty(cacheleak, write):
    write({"__init__.py": "", "a.py": "x = 1\n"})
    assert cacheleak("lint", "__init__.py", "a.py").exit_code == 0


def test_the_hook_judges_the_files_that_it_is_given(cacheleak, write):
    [hook] = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    command = hook["entry"].split()[1:]
    write({"notes.txt": PROMPT, "__init__.py": "", "Makefile": "\ta \n  b", "a.py": CODE})
    assert cacheleak(*command, "notes.txt", "__init__.py", "Makefile").exit_code == 0
    assert cacheleak(*command, "Makefile").exit_code == 0
    assert cacheleak(*command, "notes.txt", "a.py").stdout.startswith("a.py:2:13: current_time: ")


@pytest.mark.parametrize(
    ("text", "usd"),
    [
        # 4,400 characters are 1,000 of this model's tokens, written at $3.75 a million instead of read at $0.30.
        pytest.param("{{now}}" + "a" * 4400, 34.5, id="every call"),
        pytest.param("{{today}}" + "a" * 4400, 0.00345, id="once a day"),
        pytest.param(" \n" + "a" * 4400, None, id="only when edited"),
    ],
)
def test_dollars(cacheleak, write, text, usd):
    write({"a.txt": text})
    [hit] = hits_of(cacheleak("lint", "a.txt", "--json", "--model", "claude-sonnet-4-5", "--calls-per-day", 10_000))
    assert hit["usd_per_day"] == pytest.approx(usd)


def test_an_unknown_price_is_not_zero(cacheleak, write):
    write({"a.txt": PROMPT})
    done = cacheleak("lint", "a.txt", "--json", "--model", "our-own", "--calls-per-day", 10)
    assert hits_of(done)[0]["usd_per_day"] is None
    assert "No price is known for our-own" in done.stderr


def test_annotations_are_escaped(cacheleak, write):
    write({"a,b\n::c.txt": PROMPT})
    [annotation, _] = cacheleak("lint", "a,b\n::c.txt", "--github").stdout.splitlines()
    assert annotation.startswith("::warning file=a%2Cb\\n%3A%3Ac.txt,line=1,col=15,title=cacheleak iso_timestamp::")


def test_white_space_is_only_a_notice(cacheleak, write, monkeypatch):
    write({"a.txt": "Be brief. \n" + "word " * 50})
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    assert cacheleak("lint", "a.txt").stdout.splitlines()[1].startswith("::notice file=a.txt,line=1,col=10,")


@pytest.mark.parametrize("options", [("--ignore", "iso_timestamp"), ("--min-tokens", 5000)])
def test_hits_can_be_left_out(cacheleak, write, options):
    write({"a.txt": PROMPT})
    done = cacheleak("lint", "a.txt", *options)
    assert (done.exit_code, done.stdout) == (0, "0 hits in 1 file.\n")


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        pytest.param({"a.py": "x = 1\ndef (:\n"}, ["a.py"], "a.py, line 2: syntax error", id="Python"),
        pytest.param({"a.ts": "\nconst a = `${;"}, ["a.ts"], "a.ts, line 2: syntax error", id="TypeScript"),
        pytest.param({"a.json": '{\n"system": "Hi",,\n}'}, ["a.json"], "a.json, line 2: syntax error", id="JSON"),
        pytest.param({"a.toml": 'a = 1\nprompt = """Hi'}, ["a.toml"], "a.toml, line 2: syntax error", id="TOML"),
        pytest.param({"a.py": CODE.encode("utf-16")}, ["a.py"], "save it as UTF-8", id="UTF-16 code"),
        pytest.param({"a.txt": "\n"}, ["a.txt"], "a.txt: the file is empty", id="empty"),
        pytest.param({"a.txt": PROMPT.encode("utf-16")}, ["a.txt"], "save it as UTF-8", id="UTF-16"),
        pytest.param({"a.txt": "a" * 8_000_001}, ["a.txt"], "longer than the limit", id="too long"),
        pytest.param({"a/b.png": "x"}, ["a"], "Found no prompt", id="nothing to lint"),
        pytest.param({}, ["a.txt"], "does not exist", id="missing"),
        pytest.param({"a.txt": "a"}, ["a.txt", "--calls-per-day", 5], "needs --model", id="no model to price"),
    ],
)
def test_failures(cacheleak, write, files, arguments, message):
    write(files)
    done = cacheleak("lint", *arguments)
    assert done.exit_code == 2
    assert message in done.stderr
