"""The whole run beside a bare parse and beside the fastest peer, and on real logs."""

import gzip
import json
import shutil
import subprocess
import sys

import pyarrow as pa

from tests.benchmarks.bench import Unavailable, against, bytes_in, megabytes, table

PEER, PEER_VERSION = "cacheeconomics", "0.2.1"


def main(bench):
    """The nightly run on the acceptance traffic"""
    traffic = bench.acceptance(8)
    logs = traffic / "logs"
    parse, ours = bench.yardstick(logs), bench.run(logs)
    print(f"\n{megabytes(bytes_in(logs))} MB of logs, one worker. Score: {bench.score(traffic)}.")
    row = table("Program", "CPU s", "Times `json.loads`", "Peak MB")
    for name, cost in (("`json.loads` alone", parse), ("`cacheleak run`", ours)):
        row(name, cost.cpu, cost.cpu / parse.cpu, megabytes(cost.memory))
    stored, zipped = bytes_in(bench.work / "store"), bytes_in(_gzipped(bench, traffic))
    try:
        peer = _peer(bench, traffic)
        row(f"{PEER} {PEER_VERSION}", peer.cpu, peer.cpu / parse.cpu, megabytes(peer.memory))
    except Unavailable as reason:
        peer = None
        print(f"\nLeft out {PEER}: {reason}.")

    row = table("Measure", "Result", "Target")
    row("CPU against `json.loads`", ours.cpu / parse.cpu, against("at most 2", ours.cpu <= 2 * parse.cpu))
    if peer:
        row(f"CPU against {PEER}", ours.cpu / peer.cpu, against("at most 0.33", ours.cpu <= peer.cpu / 3))
    row("Peak MB", megabytes(ours.memory), against("under 1,000", ours.memory < 1e9))
    sizes = f"Store ({megabytes(stored)} MB) against the gzipped logs ({megabytes(zipped)} MB)"
    row(sizes, stored / zipped, against("at most 0.2", stored <= zipped / 5))


def real(bench):
    """Real logs, unpacked"""
    recordings = sorted(bench.shared.glob("data/*billed/*.jsonl*"))

    def unpack(folder):
        for log in recordings:
            name = log.name.partition(".")[0]
            (folder / name).mkdir()
            with pa.input_stream(log) as packed, (folder / name / "log.jsonl").open("wb") as plain:
                shutil.copyfileobj(packed, plain)

    everything = bench.cached("real", unpack)
    largest = sorted(everything.iterdir(), key=bytes_in, reverse=True)[:4]
    row = table("Log", "MB", "CPU s", "Times `json.loads`", "Peak MB")
    for logs in (*largest, everything):
        parse, cost = bench.yardstick(logs), bench.run(logs)
        name = f"All {len(recordings)} together" if logs == everything else logs.name
        row(name, megabytes(bytes_in(logs)), cost.cpu, cost.cpu / parse.cpu, megabytes(cost.memory))


def _gzipped(bench, traffic):
    def pack(folder):
        with (traffic / "logs" / "traffic.jsonl").open("rb") as plain, gzip.open(folder / "log.gz", "wb", 6) as packed:
            shutil.copyfileobj(plain, packed)

    return bench.cached(f"{traffic.name}-gzipped", pack)


def _peer(bench, traffic):
    def install(folder):
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [folder / "bin" / "python", "-m", "pip", "install", "--quiet", f"{PEER}=={PEER_VERSION}"]
        if subprocess.run(pip, capture_output=True).returncode:
            raise Unavailable("pip could not install it")

    def translate(folder):
        with (traffic / "logs" / "traffic.jsonl").open("rb") as ours, (folder / "log.jsonl").open("w") as theirs:
            for record in map(json.loads, ours):
                fields = {
                    "request_id": record["response"]["id"],
                    "sent_at": record["timestamp"],
                    "target_id": f"{record['provider']}/direct",
                    "model": record["request"]["model"],
                    "status": 200,
                }
                theirs.write(json.dumps(fields | {key: record[key] for key in ("agent", "request", "response")}) + "\n")

    python = bench.cached(f"{PEER}-{PEER_VERSION}", install) / "bin" / "python"
    log = bench.cached(f"{traffic.name}-for-{PEER}", translate) / "log.jsonl"
    # The script's own first line names the folder in which the environment was made.
    arguments = [python, python.with_name(PEER), "analyze", log, "--from", "bodies", "--allow-unreconciled"]
    return bench.command([*arguments, "--format", "json"], CACHEECONOMICS_HMAC_KEY="benchmark" * 8)
