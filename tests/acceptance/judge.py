"""Calls the acceptance traffic's generator and scorer, which lie in ../shared."""

import subprocess
import sys

SEED = 7


def make_traffic(shared, folder, *options):
    """Write `folder`/logs and `folder`/truth.json."""
    script = shared / "acceptance" / "make_traffic.py"
    subprocess.run([sys.executable, "-B", script, folder, "--seed", str(SEED), *options], check=True)


def score(shared, truth, report):
    """Whether every route is right, and the scorer's verdict: a line a route, then a summary."""
    script = shared / "acceptance" / "score.py"
    done = subprocess.run([sys.executable, "-B", script, truth, report], capture_output=True, text=True)
    return done.returncode == 0, (done.stdout + done.stderr).strip()
