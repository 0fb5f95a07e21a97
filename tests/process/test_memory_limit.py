import pytest

from sidecar.process import memory_limit

MIB = 1024 * 1024


@pytest.mark.parametrize(
    ("cgroup", "files", "limit"),
    [
        ("0::/", {"memory.max": 64 * MIB}, 64),
        ("0::/", {"memory.max": "max"}, None),
        ("0::/", {"memory.max": 128 * MIB}, None),
        ("0::/", {"memory.max": 68 * MIB}, None),
        ("0::/", {"memory.max": "max", "memory.high": 67 * MIB}, 67),
        ("0::/pod/box", {"pod/box/memory.max": "max", "pod/memory.max": 48 * MIB}, 48),
        ("5:cpu:/x\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 64 * MIB}, 64),
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": 2**63 - 4096}, None),
        ("0::/", {}, None),
    ],
)
def test_only_a_limit_near_the_working_set_is_worth_a_warning(tmp_path, cgroup, files, limit):
    contents = {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    contents |= {"proc/self/cgroup": cgroup, "proc/self/status": "Name: x\nVmHWM:\t  61440 kB"}
    for name, value in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    warning = memory_limit.warning(tmp_path)
    if limit is None:
        assert warning is None
    else:
        assert f"limit of {limit} MiB is too near the working set of 60 MiB" in warning


def test_what_cgroup_v1_gives_for_no_limit_is_none(tmp_path):
    (group := tmp_path / "sys/fs/cgroup/memory").mkdir(parents=True)
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text("4:memory:/\n")
    (group / "memory.limit_in_bytes").write_text(str(2**63 - 4096))
    (group / "memory.stat").write_text(f"total_rss {MIB}\n")
    assert memory_limit.room(tmp_path) is None


def test_no_proc_is_no_warning(tmp_path):
    assert memory_limit.warning(tmp_path) is None


@pytest.mark.parametrize(
    ("stat", "room"),
    [
        ({"anon": 40, "file": 30, "sock": 1, "kernel": 50, "slab_reclaimable": 47}, 84),
        ({"anon": 40, "file": 30, "slab_reclaimable": 47}, 88),
        ({"rss": 1, "total_rss": 40, "total_cache": 30}, 88),
        ({"anon": 40, "file": 30, "shmem": 20}, 68),
        ({"total_rss": 40, "total_cache": 30, "total_shmem": 20}, 68),
    ],
    ids=["v2", "v2 before Linux 5.18", "v1", "v2 with a tmpfs", "v1 with a tmpfs"],
)
def test_what_the_kernel_can_take_back_counts_as_room(tmp_path, stat, room):
    (group := tmp_path / "sys/fs/cgroup").mkdir(parents=True)
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text("0::/\n")
    (group / "memory.max").write_text(str(128 * MIB))
    (group / "memory.stat").write_text("".join(f"{k} {v * MIB}\n" for k, v in stat.items()))
    assert memory_limit.room(tmp_path) == room * MIB
