"""The servers under comparison, and the means to measure one."""

import os
import re
import ssl
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.processes import COMMAND, Process, accepts, free_port, wait_for
from tests.support.programs import program
from tests.support.sidecar import fetch

NGINX = """\
daemon off; master_process off; pid {directory}/nginx.pid; error_log stderr;
events {{}}
http {{
  access_log off;
  keepalive_requests 1000000;
  server {{ listen 127.0.0.1:{port}; return 200 ok; }}
}}
"""


class Server(Process):
    """Started, and timed up to its first 200."""

    def __init__(self, directory, command, port, path):
        self.port, self.path, self._context = port, path, None
        if "--listen-tls-cert" in command:
            self._context = ssl._create_unverified_context()
        started = time.perf_counter()
        super().__init__(command, directory / f"{port}.log")
        wait_for(self._answers, lambda: self.log, pause=0.002)
        self.start_seconds = time.perf_counter() - started

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def _answers(self):
        with suppress(OSError):
            return fetch(self.port, self.path, context=self._context).status == 200
        return False

    def mebibytes(self, field="VmRSS"):
        return self.status(field) / 1024

    def cpu_seconds(self):
        """Of the whole process, and of its main thread."""
        whole = time.clock_gettime(~self.pid << 3 | 2)  # Linux's clock id for a process's CPU time
        return whole, int(Path(f"/proc/{self.pid}/schedstat").read_text().split()[0]) / 1e9

    def cpu_of_start(self):
        """In seconds so far, with those of the child that read the settings."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(") ")[2].split()
        user_ticks, system_ticks = map(int, fields[13:15])  # of children that have ended
        whole, _ = self.cpu_seconds()
        return whole + (user_ticks + system_ticks) / os.sysconf("SC_CLK_TCK")

    def load(self, seconds, close):
        """Requests a second under wrk. Any error spoils the run."""
        command = [program("wrk"), "-t1", "-c32", f"-d{seconds}s"]
        command += ["-H", "Connection: close"] if close else []
        report = subprocess.check_output(
            [*command, f"http://127.0.0.1:{self.port}{self.path}"], text=True
        )
        assert not re.search("Non-2xx|Socket errors", report), report
        return float(re.search(r"Requests/sec:\s+(\S+)", report)[1])


def sidecar(directory, target, *flags, command=COMMAND):
    port = free_port()
    arguments = ["--target", target, "--listen", f"127.0.0.1:{port}", *flags]
    return Server(directory, [command, *arguments], port, "/readyz")


def peak_of_start(directory, command):
    """In MiB. Parent and child share pages, so their proportional sizes are added up."""
    port, peak = free_port(), 0
    process = Process([command, "--listen", f"127.0.0.1:{port}"], directory / "start.log")
    try:
        while not accepts(port):
            with suppress(OSError, TypeError):  # the child has just ended
                children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
                texts = [
                    Path(f"/proc/{p}/smaps_rollup").read_text()
                    for p in [process.pid, *children.split()]
                ]
                # Files are counted whole, as if no other process had them open.
                sizes = [
                    {
                        k: int(re.search(rf"{k}: +(\d+)", t)[1])
                        for k in ("Rss", "Anonymous", "Pss_Anon")
                    }
                    for t in texts
                ]
                files = max(each["Rss"] - each["Anonymous"] for each in sizes)
                peak = max(peak, files + sum(each["Pss_Anon"] for each in sizes))
            time.sleep(0.002)
    finally:
        process.kill()
    return peak / 1024


def bare(directory, target):
    port = free_port()
    return Server(
        directory, [sys.executable, Path(__file__).with_name("bare.py"), port], port, "/readyz"
    )


def blackbox(directory, target):
    port, config = free_port(), directory / "blackbox.yaml"
    config.write_text("modules: {grpc: {prober: grpc, grpc: {preferred_ip_protocol: ip4}}}")
    command = [program("prometheus-blackbox-exporter"), f"--config.file={config}"]
    command += [f"--web.listen-address=127.0.0.1:{port}"]
    server = Server(directory, command, port, f"/probe?module=grpc&target={target}")
    if "probe_success 1" not in fetch(port, server.path).text:  # it says 200 either way
        server.kill()
        raise AssertionError("blackbox_exporter does not reach the app")
    return server


def nginx(directory, target):
    port, config = free_port(), directory / "nginx.conf"
    config.write_text(NGINX.format(directory=directory, port=port))
    return Server(directory, [program("nginx"), "-c", config], port, "/")


@contextmanager
def go_app(directory):
    """etcd's health service. A Python app would be what limits the uncached Go peer."""
    port, peer = free_port(), f"http://127.0.0.1:{free_port()}"
    command = [program("etcd"), f"--data-dir={directory}/etcd", f"--initial-cluster=default={peer}"]
    command += [f"--{each}-peer-urls={peer}" for each in ("listen", "initial-advertise")]
    command += [f"--{each}-client-urls=http://127.0.0.1:{port}" for each in ("listen", "advertise")]
    etcd = Process(command, directory / "etcd.log")
    try:
        wait_for(lambda: accepts(port) and fetch(port, "/health").status == 200)
        yield f"127.0.0.1:{port}"
    finally:
        etcd.kill()
