"""Limits of memory and CPU, read from copies of the files that Linux shows a process."""

import os

import pytest

from logitd.common import machine

GB = 2**30
UNLIMITED = "9223372036854771712"


def mount(root, point, kind, options):
    return f"36 27 0:32 {root} /sys/fs/cgroup{point} ro,nosuid master:9 - {kind} cgroup {options}\n"


V2 = mount("/", "", "cgroup2", "rw,nsdelegate")


def v1(root):
    cpu = mount(root, "/cpu,cpuacct", "cgroup", "rw,cpu,cpuacct") + mount(
        root, "/cpuset", "cgroup", "rw,cpuset"
    )
    return mount(root, "/memory", "cgroup", "rw,memory") + cpu + mount("/", "/unified", "cgroup2", "rw")


def v1_groups(path):
    return f"5:cpuset:/\n4:memory:{path}\n3:cpu,cpuacct:{path}\n1:name=systemd:/\n0::/\n"


def v1_limits(path, memory, quota):
    return {
        f"memory{path}/memory.limit_in_bytes": memory,
        f"cpu,cpuacct{path}/cpu.cfs_quota_us": quota,
        f"cpu,cpuacct{path}/cpu.cfs_period_us": 100_000,
    }


CASES = {
    "no cgroups": (None, None, {}, 64, 16),
    "v2, no limits": (V2, "0::/\n", {"memory.max": "max", "cpu.max": "max 100000"}, 64, 16),
    "v2, in a container": (V2, "0::/\n", {"memory.max": 2 * GB, "cpu.max": "150000 100000"}, 2, 2),
    "v2, more than the machine has": (
        V2,
        "0::/\n",
        {"memory.max": 99 * GB, "cpu.max": "990000 10000"},
        64,
        16,
    ),
    "v2, nested": (
        V2,
        "0::/pods/a:b/c\n",
        {
            "pods/memory.max": 3 * GB,
            "pods/a:b/memory.max": "max",
            "pods/a:b/c/memory.max": 8 * GB,
            "pods/a:b/cpu.max": "25000 100000",
            "pods/a:b/c/cpu.max": "400000 100000",
            "pods/other/memory.max": GB,
        },
        3,
        1,
    ),
    "v1, no limits": (v1("/"), v1_groups("/"), v1_limits("", UNLIMITED, -1), 64, 16),
    "v1, in a container": (v1("/docker/a"), v1_groups("/docker/a"), v1_limits("", 4 * GB, 300_000), 4, 3),
    "v1, nested": (
        v1("/docker/a"),
        v1_groups("/docker/a/b/c"),
        v1_limits("", 4 * GB, -1) | v1_limits("/b", GB, 200_000) | v1_limits("/b/c", UNLIMITED, -1),
        1,
        2,
    ),
    "v1, limited by an ancestor that is not mounted": (
        v1("/task/a"),
        v1_groups("/task/a"),
        v1_limits("", UNLIMITED, -1)
        | {"memory/memory.stat": f"cache 7\nhierarchical_memory_limit {GB}\nrss 9"},
        1,
        16,
    ),
}


@pytest.mark.parametrize(("mounts", "groups", "files", "gigabytes", "cores"), CASES.values(), ids=CASES)
def test_the_lowest_limit_counts(tmp_path, monkeypatch, mounts, groups, files, gigabytes, cores):
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 64, "SC_PAGE_SIZE": GB}.get)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    texts = {f"sys/fs/cgroup/{name}": f"{value}\n" for name, value in files.items()}
    if mounts:
        texts |= {
            "proc/self/mountinfo": f"22 1 8:1 / / rw - ext4 /dev/sda1 rw\n{mounts}",
            "proc/self/cgroup": groups,
        }
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (machine.memory_bytes(tmp_path), machine.cores(tmp_path)) == (gigabytes * GB, cores)
