"""Where `doctor` gets its settings, and how it prints its report."""

import os
import pty
import re
import subprocess

from tests.support.container import Container
from tests.support.doctor import Report, doctor
from tests.support.processes import COMMAND, clean_environment, free_port, run_command


def test_it_needs_no_arguments_beside_a_running_sidecar(spawn, new_app, tmp_path):
    app = new_app(address=f"unix:{tmp_path}/s").start()
    app.set("shop", token="Bearer s3cret-token")
    (tmp_path / "relative.yaml").write_text("timeout: 10s\n")
    container = Container(spawn)
    flags = ["--target", app.address, "--rpc-header", "authorization: Bearer s3cret-token"]
    sidecar = container.serve(
        *flags, "--config=relative.yaml", directory=tmp_path, env={"SIDECAR_SERVICE": "shop"}
    )

    report = Report(container.run("doctor", "--format", "json"))
    assert (report.json["ok"], list(report.checks)) == (True, ["shop"])
    assert report.json["settings"].startswith(f"from the running sidecar (PID {sidecar.pid},")
    assert "--rpc-header" in report.json["settings"]
    assert "s3cret" not in report.text

    trial = doctor("--service", "other", run=container.run)
    assert trial.checks["other"]["reason"] == "service_unknown"

    # Told of an app, by a flag or by a variable, it must not send it the sidecar's token.
    for report in (
        doctor("--target", app.address, "--service", "shop", run=container.run),
        doctor("--service", "shop", run=container.run, env={"SIDECAR_TARGET": app.address}),
    ):
        assert "no header was sent" in report.fault("health")


def test_among_several_sidecars_listen_picks_one(spawn):
    container = Container(spawn)
    for port in (9001, 9002):
        container.serve("serve", "--listen", port, "--service", f"s{port}")
    done = container.run("doctor")
    assert done.returncode == 2
    assert "pick one with --listen" in done.stderr
    assert list(doctor("--listen", "9002", run=container.run).checks) == ["s9002"]
    assert list(doctor(run=container.run, env={"SIDECAR_LISTEN": ":9001"}).checks) == ["s9001"]


def test_a_file_that_would_stop_serve_is_exit_2():
    target = ["--target", free_port()]
    for flags in (["--tls-ca-cert=/no/a"], ["--listen-tls-cert=/no/a", "--listen-tls-key=/no/b"]):
        done = run_command("doctor", *target, *flags)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
        assert '"/no/a" cannot be read' in done.stderr


def test_the_text_report(app):
    app.set(error="INTERNAL", message="\x1b[2Jno\nway")
    env = {"SIDECAR_TARGET": app.address, "SIDECAR_TIMEOUT": "10s", "SIDECAR_TIMOUT": "1"}
    done = run_command("doctor", "--listen", free_port(), env=env)
    assert done.returncode == 1
    assert re.sub(r" +[\d.]+ms ", " TIME", done.stdout).splitlines()[1:] == [
        "Warning: ignoring the unknown variable SIDECAR_TIMOUT; did you mean SIDECAR_TIMEOUT?",
        "",
        f"Check grpc (grpc {app.address}): rpc_error",
        "  ok    name TIME an IP address",
        f"  ok    connection TIME connected to {app.address}",
        "  ok    http2 TIME the app speaks HTTP/2",
        "  ok    health TIME the app answers the call",
        "  FAIL  service TIME the app answered with the error INTERNAL",
        r'        message: "\x1b[2Jno\nway"',
        "        fix: the app is alive but refused or failed the call; see its log",
        "",
        "The probes would answer",
        "  200   liveness   /healthz  passes despite grpc: rpc_error",
        "  503   readiness  /readyz   grpc: rpc_error",
        "  503   startup    /startupz grpc: rpc_error",
    ]


def test_colour_is_for_a_terminal_that_wants_it():
    def on_terminal(**env):
        ours, theirs = pty.openpty()
        command = [COMMAND, "doctor", "--target", str(free_port())]
        subprocess.run(command, stdout=theirs, env=clean_environment({"TERM": "xterm", **env}))
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal:
            return terminal.read(4096)

    assert b"\x1b[31mFAIL" in on_terminal()
    assert re.fullmatch(rb"[^\x1b]*FAIL[^\x1b]*", on_terminal(NO_COLOR="1"))


def test_it_shows_what_the_running_sidecar_saw_earlier(spawn):
    container = Container(spawn)
    container.serve("--cache-ttl=0", "--timeout=10s")
    assert container.check()["reason"] == "unreachable"
    container.start("demo", "--app-only").wait_log("is serving")
    assert container.check()["reason"] == "serving"
    report = doctor(run=container.run)
    assert [each["reason"] for each in report.json["changes"]] == ["unreachable", "serving"]
    assert "Z grpc unreachable: nothing is listening" in container.run("doctor").stdout


def test_under_a_memory_limit_it_runs_one_at_a_time_or_declines(spawn, tmp_path, config_file):
    def use(mebibytes):
        return f"echo anon {mebibytes << 20} | tee memory.stat > memory/memory.stat"

    def limit(mebibytes):
        container.shell(f"""cd /sys/fs/cgroup; mkdir -p memory
            echo {mebibytes << 20} | tee memory.max > memory/memory.limit_in_bytes
            {use(30)}""")

    container = Container(spawn)
    container.shell("mount -t tmpfs none /sys/fs/cgroup")
    limit(4096)  # it may be the pod's, and nearly used up by the app
    # While one run has its turn, too little is left for another. The others go on waiting.
    turn = f"cd /sys/fs/cgroup && {use(4096 - 25)} && sleep 0.5 && {use(30)}"
    alone = f"mkdir {tmp_path}/lock && {turn} && rmdir {tmp_path}/lock"
    check = f"{{name: alone, exec: {{command: [sh, -c, '{alone}']}}, probes: 'live,ready,startup'}}"
    path = config_file(f"{{timeout: 10s, checks: [{check}]}}")
    doctors = [container.start("doctor", "--config", path) for _ in range(3)]
    assert [each.wait() for each in doctors] == [0, 0, 0]
    limit(60)
    done = container.run("doctor", "--config", path)
    assert (done.returncode, "MiB of free memory" in done.stderr) == (2, True)
