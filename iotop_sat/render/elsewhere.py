"""Text for `judge/elsewhere`: one line for each lead."""

from __future__ import annotations

from iotop_sat.base import units
from iotop_sat.data.health import CpuLimit, HostLoad, RingWaiter
from iotop_sat.data.metadata import Origin
from iotop_sat.judge.elsewhere import Lead, StoppedLoad
from iotop_sat.render import times
from iotop_sat.render.owners import cgroup_title, in_owner

LABEL = "Look elsewhere"


def _host(kind: str, load: HostLoad) -> str:
    if kind == "steal":
        return f"the hypervisor withholds {load.steal_pct}% of the CPU time (steal)"
    if kind == "memory":
        return f"programs wait for memory {load.memory_pressure_pct}% of the time"
    if load.cpu_pressure_pct is None:
        return f"the CPUs are saturated, with {load.runnable} runnable tasks for {load.cpus}"
    return f"the CPUs are saturated, and programs wait {load.cpu_pressure_pct}% of the time"


def describe_lead(lead: Lead, origin: Origin) -> str:
    evidence = lead.evidence
    if isinstance(evidence, CpuLimit):
        owner = cgroup_title(evidence.cgroup, evidence.container)
        quota = f"{round(evidence.cpus, 2):g} CPU{'' if evidence.cpus == 1 else 's'}"
        return f"{owner} is at its limit of {quota}, in {evidence.throttled_pct}% of its periods"
    if isinstance(evidence, RingWaiter):
        program = f"{evidence.name}[{evidence.pid}]{in_owner(evidence.container, evidence.unit)}"
        return f"the iowait is not from a disk. {program} is idle in io_uring, which counts as iowait"
    if isinstance(evidence, StoppedLoad):
        rates = f"from {units.count(evidence.from_iops)} to {units.count(evidence.to_iops)} IOPS"
        when = times.time_of_day(evidence.at, origin)
        return f"the load on {evidence.device} fell {rates} at {when}. If no job ended, look for a lock or lost clients"
    return _host(lead.kind, evidence)
