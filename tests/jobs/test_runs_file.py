"""`check`, `diff` and `hash` on files as people save them."""

import gzip
import json
import subprocess
import sys

import pytest

RUNS = [[{"role": "system", "content": f"You are a support agent. Now: 2026-05-24T10:3{m}"}] for m in "456"]
BODIES = [{"model": "gpt-4o", "messages": run} for run in RUNS]


def lines(values, end="\n", **options):
    return "".join(json.dumps(value, **options) + end for value in values).encode()


SAVED = {
    "message lists": lines(RUNS),
    "bodies": lines(BODIES),
    "log records": lines({"timestamp": "2027-01-02T22:00:00Z", "request": body} for body in BODIES),
    "mixed": lines([RUNS[0], BODIES[1], {"request": BODIES[2]}]),
    "a separate system prompt": lines({"system": run[0]["content"], "messages": []} for run in RUNS),
    "batch input": lines(
        {"custom_id": "a", "method": "POST", "url": "/v1/chat/completions", "body": b} for b in BODIES
    ),
    "byte-order mark and CRLF": b"\xef\xbb\xbf" + lines(RUNS, "\r\n"),
    "blank lines": b"\n" + lines(RUNS, "\n  \n"),
    "no last line end": lines(RUNS).rstrip(),
    "commas": lines(RUNS, ",\n"),
    "one line": lines(RUNS, " "),
    "indented": lines(RUNS, indent=2),
    "an array of lists": lines([RUNS]),
    "an indented array of bodies": lines([BODIES], indent=2),
    "gzip": gzip.compress(lines(RUNS)),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "runs").write_bytes(content)
        return "runs"

    return save


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_every_shape_gives_one_answer(cacheleak, saved, content):
    done = cacheleak("check", saved(content), "--threshold", 50, "--json")
    expected = {"stable_messages": 0, "stable_tokens": 0, "threshold": 50, "passed": False, "cause": "timestamp"}
    assert done.exit_code == 1
    assert json.loads(done.stdout).items() >= (expected | {"message_index": 0, "offset": 45, "runs": 3}).items()


MALFORMED = {
    "empty": (b"", "runs holds no run"),
    "blank": (b"\n \n", "runs holds no run"),
    "empty lists": (b"[]\n[]\n", "runs, line 1: the run is empty"),
    "empty content": (lines([[{"role": "user", "content": ""}]] * 2), "line 1: the run is empty"),
    "junk": (lines(RUNS[:1]) + b"\nnot json\n", "runs, line 3: not valid JSON"),
    "a cut first line": (lines(RUNS[:1])[:-3] + b"\n" + lines(RUNS), "runs, line 1: not valid JSON"),
    "a fault in indented JSON": (b'[\n {"role": "user",\n  "content": oops}\n]', "runs, line 3: not valid JSON"),
    "a number": (b"7\n", "line 1: a run is a list of messages"),
    "some other object": (b'{"a": 1}\n', "line 1: a run is a list of messages"),
    "one message a line": (lines(RUNS[0] * 2), "line 1: this is one message"),
    "text among messages": (lines([[*RUNS[0], "Hi"]]), "line 1: a message is an object"),
    "no role": (lines([[{"type": "system", "content": "Hi"}]] * 2), "line 1: a message is an object with a role"),
    "text under another key": (lines([[{"role": "user", "text": "a"}, *RUNS[0]]] * 2), "messages[0] has no content"),
    "a bad line after two good ones": (lines(RUNS[:2]) + b"{oops\n", "runs, line 3: not valid JSON"),
    "a comma too many": (b'[\n[{"role": "user", "content": "a"}],\n]', "runs, line 3: not valid JSON"),
    "Latin-1": (lines(RUNS[:1]) + b'[{"role": "user", "content": "caf\xe9"}]', "line 2: not UTF-8 text"),
    "indented Latin-1": (b'[\n {"role": "user",\n  "content": "caf\xe9"}\n]', "line 3: not UTF-8 text"),
    "Parquet": (b"PAR1\x15\x04", "runs is Parquet"),
    "deep nesting": (b"[" * 200_000, "line 1: the JSON is nested"),
    "UTF-16": (lines(RUNS).decode().encode("utf-16"), "Save it as UTF-8"),
}


@pytest.mark.parametrize("command", ["check", "diff", "hash"])
@pytest.mark.parametrize(("content", "message"), MALFORMED.values(), ids=MALFORMED)
def test_malformed(cacheleak, saved, command, content, message):
    done = cacheleak(command, saved(content))
    if command == "hash" and content in (MALFORMED["one message a line"][0], MALFORMED["empty content"][0]):
        assert done.exit_code == 0
    else:
        assert (done.exit_code, done.stdout) == (2, "")
        assert message in done.stderr


@pytest.mark.parametrize("command", ["check", "diff"])
def test_one_run_is_not_enough(cacheleak, saved, command):
    done = cacheleak(command, saved(lines(RUNS[:1])))
    assert done.exit_code == 2
    assert "only one run" in done.stderr


def test_a_pass_from_standard_input(cacheleak):
    done = cacheleak("check", "-", "--threshold", 10, input=lines(RUNS[:1] * 2))
    assert done.exit_code == 0
    assert done.stdout.splitlines() == [
        "PASS: 2 runs share 1 message, about 12 tokens (threshold 10).",
        "Reason: The runs are alike as far as the shortest goes.",
        "Advice: Nothing to change.",
    ]


def test_diff(cacheleak, saved):
    found = json.loads(cacheleak("diff", saved(lines(RUNS)), "--json").stdout)
    assert (found["message_index"], found["offset"]) == (0, 45)
    assert "\n+You are a support agent. Now: 2026-05-24T10:35\n" in found["unified_diff"]
    assert cacheleak("diff", "runs", "--markdown").stdout.startswith("```diff\n# First difference: message 0")


def test_diff_of_other_runs(cacheleak, saved):
    saved(lines([RUNS[0], RUNS[0], RUNS[2]]))
    assert cacheleak("diff", "runs").stdout.startswith("Runs 0 and 1 are the same")
    assert "+++ run 2\n" in cacheleak("diff", "runs", "--runs", 0, 2).stdout
    assert "holds runs 0 to 2 only" in cacheleak("diff", "runs", "--runs", 0, 3).stderr


def test_hash_is_the_same_for_every_spelling(cacheleak, saved):
    marked = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
    spellings = [
        [{"content": "Be brief.", "role": "system"}],
        {"system": marked, "messages": []},
        [{"role": "system", "content": "Hi"}],
    ]
    first, second, other = json.loads(cacheleak("hash", saved(lines(spellings)), "--json").stdout)
    assert first["hash"] == second["hash"] != other["hash"]
    assert (other["run"], other["message_index"], other["role"]) == (2, 0, "system")


@pytest.mark.parametrize("command", ["check", "diff", "hash", "lint"])
def test_no_heavy_library_is_loaded(tmp_path, command):
    (tmp_path / "runs").write_bytes(lines(RUNS))
    program = [
        sys.executable,
        "-X",
        "importtime",
        "-c",
        "from jobs.cli import main; main()",
        command,
        tmp_path / "runs",
    ]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(program, capture_output=True, text=True).stderr.splitlines()
    }
    assert "pipeline.errors" in imported
    assert imported.isdisjoint({"polars", "numpy", "pyarrow", "genai_prices", "jinja2", "rich"})
