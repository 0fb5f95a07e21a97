"""Two apps, one plaintext and one behind mTLS, a sidecar for both, and a prober for each check.

The sidecar also has hostile neighbours: checks for readiness alone, whose lookup hangs, whose
pattern never ends, whose token is on a file that goes wrong from time to time, and whose method
hangs after its headers, or has a reply or a schema at the limit or just past it.
"""

import http.client
import itertools
import json
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from tests.soak.model import DOWN, Reply, Truth, violation
from tests.support.app import App
from tests.support.peers import ScriptedServer, http_reply, http_response
from tests.support.pki import Authority, publish_secret
from tests.support.processes import Process, free_port, wait_for
from tests.support.shop import Shop
from tests.support.sidecar import PROBES, Sidecar

TIMEOUT = 0.8
STARVED_WINDOW = 10.0
"""A starved sidecar answers from its last run, which may have had extra time or a stall."""
# One check of each app has the default TTL. The other's is short, to run up the count of runs.
TTLS = {"usual": 1.0, "brief": 0.01}
# The documented limits: 4 MiB of replies among eight method checks, and 4 MiB of schemas among
# three servers. A part that Fill sends is three of the 20,000 values that are read.
MAX_REPLY, MAX_SCHEMA, MAX_PARTS = (4 << 20) // 8, (4 << 20) // 3, 19_999 // 3
LONGEST_NAME = MAX_REPLY - 6
# Each method check's request, what it expects, and the reason that it must have.
REPLIES = {
    "flat": ({"name_bytes": LONGEST_NAME}, {"ready": True, "name": "other"}, "not_serving"),
    "parts": ({"parts": MAX_PARTS}, {"parts.is_up": True}, "serving"),
    "many-parts": ({"parts": MAX_PARTS + 1}, {"parts.is_up": True}, "unimplemented"),
    "too-large": ({"name_bytes": LONGEST_NAME + 1}, {"ready": True}, "unimplemented"),
    "empty-parts": ({"empty_parts": MAX_REPLY // 2 - 1}, {"parts.is_up": True}, "unimplemented"),
}
SCHEMAS = {"large": "serving", "crowded": "unimplemented"}


class Subject(NamedTuple):
    app: App
    truth: Truth


class Rig:
    def __init__(self, directory, stack, prefix):
        """`prefix` goes before the sidecar's command."""
        self._directory = directory
        self.authority = Authority(directory)
        self.rotate_client()
        self.subjects = {
            "plain": Subject(App(directory / "plain.log"), Truth()),
            "mtls": Subject(App(directory / "mtls.log", tls=self.authority.server(True)), Truth()),
        }
        for subject in self.subjects.values():
            stack.callback(subject.app.kill)
            subject.app.start()
        self.token = directory / "token"
        self.token.write_text("the-right-token")
        self._web = ScriptedServer(http_reply(http_response(body=b"a" * 60000 + b"!")))
        stack.callback(self._web.close)
        self.shops = {}
        for reflection in ("v1", *SCHEMAS):
            log = directory / f"shop-{reflection}.log"
            shop = Shop(lambda *command, log=log: Process(command, log), directory)
            stack.callback(shop.kill)
            self.shops[reflection] = shop.start(reflection, schema_bytes=MAX_SCHEMA)
        self._prefix = prefix
        self._arguments = ["--config", self._config(), "--listen", f"127.0.0.1:{free_port()}"]
        self._arguments += ["--grpc-listen", f"127.0.0.1:{free_port()}"]
        self.start_sidecar()
        stack.callback(lambda: self.sidecar.kill())

        self.outage = Truth()
        """Whether the sidecar itself is up."""
        self.slowest = 0.0
        self.peak = 0
        self.violations = []
        self.behind = 0
        """The replies that were right only for a sidecar that is starved of CPU."""
        self.replies = dict.fromkeys(map("-".join, itertools.product(self.subjects, TTLS)), 0)
        self._stop, self._probers = threading.Event(), []
        stack.callback(self.stop_probing)
        self.start_probing()

    def start_probing(self):
        self._stop.clear()
        self._probers = [threading.Thread(target=self._probe, args=[name]) for name in self.replies]
        self._probers.append(threading.Thread(target=self._pester))
        for prober in self._probers:
            prober.start()

    def start_sidecar(self):
        log = self._directory / f"sidecar-{time.monotonic_ns()}.log"
        self.sidecar = Sidecar(self._arguments, log, prefix=self._prefix).wait_listening()

    def rotate_client(self, **broken):
        files = {"ca": self.authority.cert, **self.authority.issue()._asdict(), **broken}
        publish_secret(self._directory / "secret", files)

    def rotate_authority(self):
        self.authority = Authority(self._directory)
        self.subjects["mtls"].app.tls = self.authority.server(mutual=True)
        self.rotate_client()

    def stop_probing(self):
        self._stop.set()
        for prober in self._probers:
            prober.join()

    def _config(self):
        secret = self._directory / "secret"
        files = {"tls-ca-cert": "ca", "tls-client-cert": "cert", "tls-client-key": "key"}
        tls = {setting: str(secret / name) for setting, name in files.items()}
        checks = [
            {
                "name": f"{name}-{kind}",
                "grpc": {"target": app.address, **(tls if app.tls else {})},
                "cache-ttl": ttl,
                "probes": ["liveness", "readiness", "startup"],
            }
            for name, (app, _) in self.subjects.items()
            for kind, ttl in TTLS.items()
        ]
        neighbours = {
            "lookup": {"tcp": {"address": "silent.test:1"}},
            "pattern": {
                "http": {"url": f"http://{self._web.address}", "body-matches": r"^(a|aa)+\1$"}
            },
        }
        plain = self.subjects["plain"].app.address
        self.subjects["plain"].app.set("guarded", token="the-right-token")
        guarded = {"service": "guarded", "rpc-header-file": f"authorization: {self.token}"}
        neighbours["file"] = {"grpc": {"target": plain, **guarded}}
        for name, (request, expect, _) in REPLIES.items():
            neighbours[name] = self._filling("v1", request, expect)
        for name in SCHEMAS:
            neighbours[name] = self._filling(name, {}, {"ready": True})
        stall = {"target": self.shops["v1"].address, "method": "shop.Shop/Stall"}
        neighbours["stuck"] = {"grpc": stall, "timeout": 20}
        checks += [{"name": n, "probes": "readiness", **keys} for n, keys in neighbours.items()]
        path = self._directory / "config.json"
        path.write_text(json.dumps({"timeout": TIMEOUT, "wait-for-files": True, "checks": checks}))
        return path

    def _filling(self, shop, request, expect):
        call = {"method": "shop.Shop/Fill", "request": request, "expect": expect}
        return {"grpc": {"target": self.shops[shop].address, **call}, "timeout": 20}

    def expect(self, check, reason):
        """Of a neighbour. It may have an older answer for a moment."""
        try:
            wait_for(lambda: self.sidecar.reason(f"/readyz/{check}") == reason, timeout=10)
        except AssertionError:
            seen = self.sidecar.check(f"/readyz/{check}")
            self.violations.append((f"{check} was not {reason}", seen))

    def _pester(self):
        while not self._stop.wait(0.05):
            with suppress(OSError, http.client.HTTPException):
                if self.sidecar.get("/readyz/lookup,pattern,file").status != 503:
                    self.violations.append(("ready despite the neighbours", None))

    def _probe(self, check):
        for path in itertools.cycle(PROBES):
            asked = time.monotonic()
            try:
                response = self.sidecar.get(f"{path}/{check}?format=json")
                outcome = response.status, response.json["checks"][0]["reason"]
            except (OSError, ValueError, http.client.HTTPException) as error:
                outcome = None, repr(error)
            self.judge(Reply(check, path, asked, time.monotonic(), *outcome))
            if self._stop.wait(0.004):
                return

    def judge(self, reply):
        name, kind = reply.check.split("-")
        self.replies[reply.check] += 1
        self.slowest = max(self.slowest, reply.answered - reply.asked)
        if reply.status is None and DOWN in self.outage.possible(reply.asked, reply.answered):
            return  # the sidecar was being restarted
        truth = self.subjects[name].truth
        problem = violation(reply, truth, TTLS[kind] + TIMEOUT)
        if problem and self._is_starved() and not violation(reply, truth, STARVED_WINDOW):
            self.behind += 1
        elif problem:
            self.violations.append((problem, reply))

    def _is_starved(self):
        """By its own account. A busy machine can bring that about, though no fault here does."""
        log = self.sidecar.log
        return log.rfind("is starved of CPU") > log.rfind("is no longer starved of CPU")
