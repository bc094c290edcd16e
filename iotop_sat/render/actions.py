"""What to do about a problem: a sentence for each remedy, with a command to paste and its undo where there is one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from iotop_sat.base import units
from iotop_sat.data.metadata import Origin
from iotop_sat.judge.assessment import Assessment
from iotop_sat.judge.problem import Problem
from iotop_sat.judge.remedies import ForProgram, ForStorage, LiftLimit, Remedy, SlowSync
from iotop_sat.judge.remedies.limit import Limit
from iotop_sat.judge.remedies.programs import is_database
from iotop_sat.render import limits, shell
from iotop_sat.render.limits import Steps
from iotop_sat.render.owners import cgroup_title, in_owner
from iotop_sat.render.problems import next_step
from iotop_sat.render.text import FAINT, STRONG, Line, wrapped
from iotop_sat.render.who import program_name


class Action(NamedTuple):
    """Its fields are JSON keys."""

    text: str
    command: str | None = None
    undo: str | None = None

    @property
    def gist(self) -> str:
        """Return the first sentence, without its full stop."""
        return self.text.partition(". ")[0].rstrip(".")


class _Draft(NamedTuple):
    text: str
    steps: Sequence[str] = ()
    undo: Sequence[str] = ()


def _limit(limit: Limit) -> _Draft:
    is_moved = limit.method == "new-cgroup"
    whom = program_name(limit.culprits[0]) if is_moved else cgroup_title(limit.cgroup.path, limit.container)
    text = f"Limit {whom} to {' and '.join(limits.describe_rate(*each) for each in limit.rates)}."
    if any(is_database(each.name) for each in limit.culprits):
        text += " That slows its own clients too."
    if any(each.writeback for each in limit.culprits):
        text += " A limit on buffered writes can delay other programs' fsyncs, so undo it if they do not recover."
    return _Draft(text, *limits.limit_steps(limit))


def _lift(lift: LiftLimit) -> _Draft:
    owner = limits.limited_owner(lift.use)
    text = f"If the limit on {owner} is not intended, lift it. Change its settings too, or the limit may return."
    return _Draft(text, *limits.lift_steps(lift))


def _slow_sync(slow: SlowSync) -> _Draft:
    """md ignores its maximum below its minimum, so lower that too if necessary."""
    kib_per_s, steps, undo = slow.bytes_per_s // units.KIB, Steps(), Steps()
    for end, before in zip(("min", "max"), slow.sync.speed_limits):
        if end == "max" or before.kib_per_s > kib_per_s:
            path = f"/sys/block/{slow.array}/md/sync_speed_{end}"
            steps.append(shell.write(path, kib_per_s))
            undo.append(shell.write(path, "system" if before.is_default else before.kib_per_s))
    risk = " That leaves the array without redundancy for longer." if slow.sync.restores_redundancy else ""
    return _Draft(f"Slow the {slow.sync.action} to {units.throughput(slow.bytes_per_s)}.{risk}", steps, undo)


# For each way: its sentence, and the words of its command and of its undo. The target comes last in both.
_FOR_STORAGE = {
    "pause-balance": (
        "Pause the balance of {}. It first finishes its current chunk.",
        "btrfs balance pause",
        "btrfs balance resume",
    ),
    "pause-btrfs-scrub": ("Stop the scrub of {}. It keeps its place.", "btrfs scrub cancel", "btrfs scrub resume"),
    "pause-zfs-scrub": ("Pause the scrub of {}.", "zpool scrub -p", "zpool scrub"),
    "stop-discarding": (
        "Stop discarding deleted files on {}, and run fstrim at a quiet time instead. Queued discards still run.",
        "mount -o remount,nodiscard",
        "mount -o remount,discard",
    ),
    "thaw": ("Thaw {} unless a backup is running.", "fsfreeze -u", ""),
}


def _for_storage(remedy: ForStorage) -> _Draft:
    text, *commands = _FOR_STORAGE[remedy.way]
    steps = ([shell.command(*words.split(), remedy.target)] if words else [] for words in commands)
    return _Draft(text.format(remedy.target), *steps)


def _cancel_query(remedy: ForProgram) -> _Draft:
    program = remedy.program
    text, query = f"Cancel the {program.role}, which loses its work so far.", f"SELECT pg_cancel_backend({program.pid})"
    if program.container:  # the server knows the process by another pid there
        return _Draft(f"{text} In psql{in_owner(program.container, None)}, use pg_stat_activity and pg_cancel_backend.")
    if not (program.user and (program.unit or "").startswith("postgresql")):  # psql may not find this server by default
        return _Draft(f"{text} In psql, run `{query}`.")
    return _Draft(text, [shell.command("runuser", "-u", program.user, "--", "psql", "-c", query)])


def _for_deleted_file(remedy: ForProgram) -> _Draft:
    program, user = remedy.program, remedy.program.space
    assert user is not None
    size, holder = units.size(user.size_bytes), program_name(program) + in_owner(program.container, program.unit)
    if remedy.way == "release":
        return _Draft(
            f"The {size} is freed when {holder} closes the file. It may still be using it, so do not empty it."
        )
    # By now the descriptor may be another file's, so check that it is still a deleted one.
    words = ("find", "-L", f"/proc/{user.pid}/fd/{user.descriptor}", "-maxdepth", 0, "-type", "f", "-links", 0)
    text = f"Free {size} by emptying the deleted log that {holder} still has open. Its content is lost."
    return _Draft(text, [shell.command(*words, "-exec", "truncate", "-s", 0, "{}", "+")])


def _for_program(remedy: ForProgram) -> _Draft:
    way, program, pids = remedy
    if way == "pause":
        whom = (
            f"{program.parent}, which starts the {program.name} processes" if program.parent else program_name(program)
        )
        backlog = " What it has already written must still reach the disk." if program.writeback else ""
        stop, resume = ([shell.command("kill", signal, *pids)] for signal in ("-STOP", "-CONT"))
        return _Draft(
            f"Pause {whom}. Anything that it has locked, or is piped to it, waits too.{backlog}", stop, resume
        )
    if way == "end-fstrim":
        return _Draft("End fstrim, and run it again at a quiet time, with `--minimum`.", [shell.command("kill", *pids)])
    if way == "spread-checkpoint":
        return _Draft("Let the checkpoint end. To spread out later ones, raise max_wal_size and checkpoint_timeout.")
    if way == "find-query":
        return _Draft(f"Find the query or the background job in {program.name} that began then, and cancel or slow it.")
    return _cancel_query(remedy) if way == "cancel-query" else _for_deleted_file(remedy)


def _draft(remedy: Remedy) -> _Draft:
    if isinstance(remedy, Limit):
        return _limit(remedy)
    if isinstance(remedy, LiftLimit):
        return _lift(remedy)
    if isinstance(remedy, SlowSync):
        return _slow_sync(remedy)
    return _for_storage(remedy) if isinstance(remedy, ForStorage) else _for_program(remedy)


def specific_actions(remedies: Sequence[Remedy], origin: Origin) -> list[Action]:
    actions = []
    for text, steps, undo in map(_draft, remedies):
        command = shell.as_root(steps, origin.needs_sudo)
        actions.append(Action(text, command, shell.as_root(undo, origin.needs_sudo) if command else None))
    return actions


def best_action(problem: Problem, origin: Origin) -> Action | None:
    return None if problem.is_resolving else next(iter(specific_actions(problem.remedies[:1], origin)), None)


def actions_for(problem: Problem, origin: Origin) -> list[Action]:
    """Return the actions for this host and culprit, best first, and then the general advice for the problem's kind."""
    return [*specific_actions(problem.remedies, origin), Action(next_step(problem))]


def undo_actions(assessment: Assessment, origin: Origin) -> list[Action]:
    """Return how to undo the fixes for the last incident. iosat cannot know which of them was run, if any."""
    offered = (each for each in specific_actions(assessment.offered, origin) if each.undo)
    undos = [Action(f'If you chose "{each.gist}", undo it with:', each.undo) for each in offered]
    lifts = specific_actions(assessment.lifts[:1], origin)
    return undos or [Action("To lift the limit:", each.command) for each in lifts if each.command]


def current_undos(assessment: Assessment, origin: Origin) -> list[Action]:
    """Return the undos while a fix may be at work. Later, only the Details tab and JSON have them."""
    return undo_actions(assessment, origin) if assessment.recovery or assessment.held else []


def plain_action_lines(actions: Sequence[Action], label: str = "Fix") -> list[str]:
    lines = []
    for text, command, undo in actions:
        lines += [
            f"{label}: {text}",
            *(f"  {word} {line}" for word, line in (("run: ", command), ("undo:", undo)) if line),
        ]
    return lines


def command_lines(action: Action, width: int) -> list[Line]:
    """Return the action's commands, on rows of their own so that they can be selected and pasted."""
    lines: list[Line] = []
    if action.command:
        lines += [[(row, STRONG)] for row in shell.continued_rows(f"   {action.command}", width)]
    if action.undo:
        lines += wrapped("To undo it:", width, FAINT)
        lines += [[(row, STRONG)] for row in shell.continued_rows(f"   {action.undo}", width)]
    return lines
