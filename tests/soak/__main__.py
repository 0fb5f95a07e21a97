"""Runs the faults in a seeded order for a bounded time, and exits 1 if an aim is missed."""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, deque
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.soak.faults import FAULTS, restart_onto_bad_files
from tests.soak.peak import MAX_PEAK_KIB
from tests.soak.rig import Rig
from tests.support.container import ISOLATE, USE_RESOLVER
from tests.support.namespaces import unshare
from tests.support.processes import ROOT, Process, wait_for

MAX_GROWTH_KIB = 3072
"""A flood can leave a few of Python's 1 MiB arenas in use, until a later one frees them."""
MAX_LINES_A_MINUTE = 60
ALARMING = re.compile(r"Traceback|\bERROR\b|a bug")  # a refused connection quotes SO_ERROR


def resources(sidecar):
    """The least of several looks, since runs and requests are coming and going."""
    looks = []
    for _ in range(100):
        looks.append((sidecar.descriptors(), sidecar.status("Threads"), sidecar.status("VmRSS")))
        time.sleep(0.01)
    return dict(
        zip(("descriptors", "threads", "KiB"), map(min, zip(*looks, strict=True)), strict=True)
    )


def counts(rig):
    totals = re.findall(r"^sidecar_checks_total\S+ (\S+)", rig.sidecar.get("/metrics").text, re.M)
    return Counter(requests=sum(rig.replies.values()), runs=int(sum(map(float, totals))))


def inflict(rig, names, chance, until=float("inf")):
    """Yields the resident KiB after each fault."""
    for name in chance.sample(names, len(names)):
        if time.monotonic() < until and rig.sidecar.running:
            seen, rig.slowest = len(rig.violations), 0
            subject = rig.subjects[chance.choice(list(rig.subjects))]
            FAULTS[name](rig, subject, chance.uniform(2.2, 3.2))  # longer than TTL and timeout
            time.sleep(chance.uniform(0.2, 2.5))
            if rig.slowest > 1 and "stall" not in name:  # the kubelet's default patience
                print(f"during {name}: a reply took {rig.slowest:.2f} s", flush=True)
            for problem, reply in rig.violations[seen:][:3]:
                print(f"during {name}: {problem}: {reply}", flush=True)
            if rig.sidecar.running:
                peak, rig.peak = rig.peak, rig.sidecar.status("VmHWM")
                if rig.peak > peak + 1024:
                    print(f"during {name}: the peak rose to {rig.peak / 1024:.1f} MiB", flush=True)
                yield rig.sidecar.status("VmRSS")


def soak(rig, options):
    """The aims that were missed."""
    chance, started = random.Random(options.seed), time.monotonic()
    list(inflict(rig, options.faults, chance))  # each fault's first time loads code and fills pools
    counted, before = counts(rig), resources(rig.sidecar)
    last_round = deque(maxlen=len(options.faults))
    while time.monotonic() < started + options.seconds and rig.sidecar.running:
        last_round += inflict(rig, options.faults, chance, until=started + options.seconds)
    if not rig.sidecar.running:
        return ["the sidecar exited"]
    resident, measured = min([*last_round, rig.sidecar.status("VmRSS")]), counts(rig) - counted
    rig.stop_probing()

    def at_rest():
        after.update(resources(rig.sidecar), KiB=resident)
        return all(after[name] <= before[name] for name in ("descriptors", "threads"))

    # A hanging lookup holds a thread and a socket for a while, and gRPC's pool retires a worker
    # only when it has had nothing to do. What stays even then is a leak.
    after = {}
    with suppress(AssertionError):
        wait_for(at_rest, timeout=120)
    minutes, lines = (time.monotonic() - started) / 60, rig.sidecar.log.splitlines()
    peak, clean_exit = rig.sidecar.status("VmHWM"), rig.sidecar.terminate() == 0
    rig.start_sidecar()
    rig.start_probing()
    for broken in ({"key": b"junk"}, {"ca": b""}, {"cert": rig.authority.issue().cert}):
        restart_onto_bad_files(rig, broken)
    rig.stop_probing()

    print(f"seed {options.seed}, {minutes:.1f} minutes, {len(lines)} log lines")
    print(f"{sum(rig.replies.values()):,} replies checked, {len(rig.violations)} wrong")
    print(f"{rig.behind} were one probe behind, while the sidecar was starved of CPU")
    print(f"after the first round: {measured['requests']:,} requests, {measured['runs']:,} runs")
    print(", ".join(f"{name} {before[name]} -> {after[name]}" for name in before))
    print(f"peak {peak / 1024:.1f} MiB")
    missed = {
        **dict.fromkeys((problem for problem, _ in rig.violations), True),
        "a traceback or a bug in the log": any(map(ALARMING.search, lines)),
        "a flood in the log": len(lines) > MAX_LINES_A_MINUTE * (minutes + 1),
        "descriptors grew": after["descriptors"] > before["descriptors"],
        "threads grew": after["threads"] > before["threads"],
        "memory grew": after["KiB"] - before["KiB"] > MAX_GROWTH_KIB,
        "memory passed the documented peak": peak > MAX_PEAK_KIB,
        "no clean exit": not clean_exit,
    }
    return [aim for aim, was_missed in missed.items() if was_missed]


def prefix(options):
    """What goes before the sidecar's command."""
    words = []
    if options.preload:
        words += ["env", f"LD_PRELOAD={options.preload.resolve()}"]
    if options.break_cache:
        words += [sys.executable, Path(__file__).with_name("broken_cache.py")]
    return words


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--seconds", type=float, default=600, help="one round always runs whole")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=list(FAULTS))
    parser.add_argument("--break-cache", action="store_true", help="to show that the model notices")
    parser.add_argument("--preload", type=Path, help="a library for the sidecar's LD_PRELOAD")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.isolated:  # so that no lookup leaves the machine
        again = [sys.executable, "-m", "tests.soak", "--isolated", *sys.argv[1:]]
        os.execvp("unshare", [*unshare("--net", "--mount"), *again])
    subprocess.run([sys.executable, "-c", ISOLATE], check=True)
    subprocess.run(["sh", "-ec", USE_RESOLVER], check=True)
    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        resolver = Process([sys.executable, ROOT / "tests/support/resolver.py"], f"{directory}/dns")
        stack.callback(resolver.kill)
        resolver.wait_log("ready")
        rig = Rig(Path(directory), stack, prefix(options))
        soaked = rig.sidecar
        if missed := soak(rig, options):
            print("The sidecar's log:", soaked.log, sep="\n")
            if rig.sidecar is not soaked:
                print("After its last restart:", rig.sidecar.log, sep="\n")
    print("MISSED: " + "; ".join(missed) if missed else "every aim was met")
    return 1 if missed else 0


sys.exit(main())
