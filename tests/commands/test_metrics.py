from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from iotop_sat.base.histogram import Histogram
from iotop_sat.data.samples import Traced
from iotop_sat.judge.scope import Scope
from iotop_sat.output.prometheus import SnapshotCollector
from tests.support.needs import need_linux
from tests.support.running import eventually, started
from tests.support.synthetic import Rig


def test_metrics_use_base_units_and_omit_unknown_values():
    name = 'a"b\\c}'
    rig, registry, collector = Rig(name), CollectorRegistry(), SnapshotCollector(Scope())
    registry.register(collector)
    for _ in range(4):
        rig.work(name, reads=200, read_ms=5)
        collector.add(rig.tick(traced={name: Traced(Histogram.of([5_000_000] * 200))}))
    families = text_string_to_metric_families(generate_latest(registry).decode())
    samples = [sample for family in families for sample in family.samples if sample.labels.get("device") == name]

    def values(metric, **labels):
        return [
            each.value for each in samples if each.name == f"iosat_{metric}" and each.labels.items() >= labels.items()
        ]

    assert values("baseline_seconds", source="learned") == [0.005]
    assert (values("saturation_ratio", direction="read"), values("saturation_ratio", direction="write")) == ([1], [])
    assert (values("device_state", state="ok"), sum(values("device_state"))) == ([1], 1)
    assert values("request_duration_seconds_count", operation="read") == [800]
    assert values("request_duration_seconds_bucket", operation="read", le="0.004194304") == [0]
    assert values("request_duration_seconds_bucket", operation="read", le="0.008388608") == [800]


def test_evidence_is_also_exported_under_one_name_for_each_unit():
    rig, collector = Rig("sda"), SnapshotCollector(Scope())
    rig.run(10, "sda", reads=200, read_ms=5)
    rig.run(6, "sda", reads=800, read_ms=40)
    collector.add(rig.snapshots[-1])
    figures = {
        family.name: {each.labels["figure"]: each.value for each in family.samples}
        for family in collector.collect()
        if "evidence" in family.name
    }
    assert figures["iosat_problem_evidence"]["await_seconds"] == 0.04
    assert figures["iosat_problem_evidence_seconds"]["await"] == 0.04
    assert "multiple" not in figures["iosat_problem_evidence_seconds"]


def test_the_textfile_appears_complete_and_no_temporary_file_is_left(tmp_path):
    need_linux()
    with started("export", "--textfile", tmp_path / "iosat.prom") as process:
        eventually((tmp_path / "iosat.prom").exists)
        assert "iosat_device_state{" in (tmp_path / "iosat.prom").read_text()
        process.terminate()
        assert process.wait(5) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["iosat.prom"]
