import pytest

from embedding_lib.backends import machine


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": "1048576", "cpu.max": "50000 100000"}),
        ("0::/yarn/c1", {"yarn/memory.max": "1048576", "yarn/c1/memory.max": "max", "yarn/c1/cpu.max": "1 2"}),
        (
            "4:memory:/c1\n2:cpu,cpuacct:/c1",
            {
                "memory/c1/memory.limit_in_bytes": "1048576",
                "cpu,cpuacct/c1/cpu.cfs_quota_us": "100",
                "cpu,cpuacct/c1/cpu.cfs_period_us": "100",
                "cpu,cpuacct/cpu.cfs_quota_us": "-1",
                "cpu,cpuacct/cpu.cfs_period_us": "100",
            },
        ),
    ],
)
def test_a_containers_limits_are_respected(tmp_path, monkeypatch, membership, files):
    for name, content in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    assert machine.machine_resources() == (1, 1 << 20)
