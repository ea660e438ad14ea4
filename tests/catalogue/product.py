"""Runs the installed `cacheleak` command, as a user would."""

import json
import os
import subprocess
import sys
from pathlib import Path

COMMAND = Path(sys.executable).with_name("cacheleak")


def clean_environment():
    return {name: value for name, value in os.environ.items() if not name.startswith("CACHELEAK_")}


def report_on(source, folder, *options):
    """Run the nightly job with its store and output in `folder`, and return report.json."""
    folder.mkdir(parents=True, exist_ok=True)
    arguments = [COMMAND, "run", source, "--store", "store", "--out", "out", *options]
    done = subprocess.run(arguments, cwd=folder, env=clean_environment(), capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"cacheleak run {source} exited with {done.returncode}:\n{done.stderr}")
    return json.loads((folder / "out" / "report.json").read_bytes())
