"""On cgroup v2, a container that runs out of memory loses all its processes at once."""

import json

import pytest

from tests.interop.cgroup_v2.guest import run_in_guest


@pytest.mark.timeout(600)
def test_neither_an_exec_check_nor_doctor_gets_anything_killed(tmp_path):
    with (tmp_path / "large").open("wb") as sparse:
        sparse.truncate(4 << 30)  # more than the guest's memory
    seen = run_in_guest("tests.interop.cgroup_v2.pods", tmp_path)
    assert {name: each["killed"] for name, each in seen.items()} == dict.fromkeys(seen, 0)

    checks = seen.pop("exec")
    assert checks["answers"] == {"greedy": 503, "go": 200, "python": 200, "ping": 200}
    assert "it may allocate 72 MiB" in checks["log"]
    reasons = [each["reason"] for each in json.loads(checks["doctor"])["checks"]]
    assert reasons == ["not_serving", "serving", "serving"]

    assert all(each["running"] == [True, True] for each in seen.values())
    assert "The probes would answer" in seen.pop("a pod with room")["output"]
    assert "doctor needs 60 MiB" in seen.pop("a pod with no room for answers")["output"]
    busy = seen.pop("a busy node")
    assert busy["pages discarded"] > 0
    assert "The probes would answer" in busy["output"]
    for refused in seen.values():
        assert refused["status"] == 2
        assert "doctor needs 36 MiB of free memory" in refused["output"]
