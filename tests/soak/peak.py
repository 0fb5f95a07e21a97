"""`make peak`: the sidecar's peak memory with every check at its limit at once.

Each app sends the most that a check may read, and ends no call until all the checks have theirs.
It exits 1 if a peak is too high, or if an answer within the limits was not read.
"""

import argparse
import itertools
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.launcher import Launcher
from tests.support.processes import free_port
from tests.support.settings import load
from tests.support.shop import protoset
from tests.support.sidecar import read_to_end

MAX_PEAK_KIB = 80 * 1024
ROUNDS = 2

KINDS = {
    "health": lambda n, grpc, web: {"grpc": {**grpc, "service": f"s{n}"}},
    # The reply is one string, which the check has to decode. Each has a schema of its own.
    "flat": lambda n, grpc, web: {
        "grpc": {**grpc, "authority": f"s{n}", "method": "shop.Shop/Echo"},
        "expect-not": {"name": "other"},
    },
    # The reply has as many values as are read. All have one schema, which may so be the largest.
    "rows": lambda n, grpc, web: {
        "grpc": {**grpc, "method": "shop.Shop/Get", "request": {"name": f"s{n}"}},
        "expect-not": {"parts.id": "other"},
    },
    # The search has to remember its place at each character.
    "http": lambda n, grpc, web: {
        "http": {"url": f"http://{web}/{n}", "body-matches": "^(?:(a)|b)*$"}
    },
    "tcp": lambda n, grpc, web: {"tcp": {"address": web, "send": f"{n}\r\n\r\n", "expect": "!"}},
}
MIXES = {kind: [kind] for kind in KINDS} | {"mixed": ["flat", "http", "rows", "health", "tcp"]}
# A lone method check has the largest limits, so these are the hardest company for it.
MIXES["one method"] = ["flat", *["http", "health"] * 128]


def measure(launcher, mix, count, tls):
    """The peak in KiB, and how often each failure came."""
    grpc, web = {"target": f"127.0.0.1:{free_port()}"}, f"127.0.0.1:{free_port()}"
    if tls:
        grpc |= {"tls-ca-cert": launcher.ca.cert, "tls-server-name": "localhost"}
    kinds = list(itertools.islice(itertools.cycle(mix), count))
    checks = [
        {"name": f"c{n}", "probes": "live,ready,startup", **KINDS[kind](n, grpc, web)}
        for n, kind in enumerate(kinds)
    ]
    path = launcher.new_log("config")
    path.write_text(json.dumps({"timeout": 120, "cache-ttl": 0, "checks": checks}, default=str))
    specs = [each.kind for each in load("--config", path).checks]
    options = {
        "limits": {k: vars(s.limits) for k, s in zip(kinds, specs, strict=True) if k != "tcp"},
        "count": count,
        "grpc": grpc["target"],
        "web": web,
        "tls": tls and launcher.ca.server(),
        "protoset": protoset(launcher.directory),
    }
    script = Path(__file__).with_name("peak_app.py")
    app = launcher.spawn(sys.executable, script, json.dumps(options, default=str))
    app.wait_log("listening")
    sidecar = launcher.serve("--config", path)
    reasons = Counter()
    for _ in range(ROUNDS):
        with sidecar.connect() as sock:
            sock.settimeout(150)
            sock.sendall(b"GET /readyz?format=json HTTP/1.0\r\n\r\n")
            reply = read_to_end(sock)
        checked = json.loads(reply.partition(b"\r\n\r\n")[2])["checks"]
        reasons.update(each["detail"] for each in checked if each["reason"] != "serving")
    # In such company a slow search may be cut off, as the manual says. It took its memory first.
    del reasons["the search for body-matches took too long"]
    if "all at once" not in app.log:
        reasons["the answers never came all at once"] = 1
    return sidecar.status("VmHWM"), reasons


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak.peak", description=__doc__)
    parser.add_argument("--counts", nargs="+", type=int, default=[1, 16, 32, 64, 256])
    parser.add_argument("--mixes", nargs="+", choices=MIXES, default=list(MIXES))
    parser.add_argument("--tls", action="store_true", help="for the grpc checks")
    options = parser.parse_args()
    missed = False
    for mix, count in itertools.product(options.mixes, options.counts):
        if count == 1 and len(MIXES[mix]) > 1:
            continue
        with tempfile.TemporaryDirectory() as directory, Launcher(Path(directory)) as launcher:
            peak, failures = measure(launcher, MIXES[mix], count, options.tls)
        problems = [f"{times} times: {detail}" for detail, times in failures.items()]
        if peak > MAX_PEAK_KIB:
            problems.append(f"over {MAX_PEAK_KIB // 1024} MiB")
        print(f"{count:3} checks, {mix}: {peak / 1024:.1f} MiB", *problems, sep="; ", flush=True)
        missed = missed or bool(problems)
    print("MISSED" if missed else "every aim was met")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
