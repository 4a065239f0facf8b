"""The plans that a client has at hand, under the rules of domain/reuse.h."""

import collections
import dataclasses
import os
import re
import threading
from collections.abc import Hashable, Mapping, Sequence

from cubeplan._chip import usual_clock_mhz
from cubeplan._m_range import adapt_to_m
from cubeplan._snapshot import is_stale, stored_plans
from cubeplan._values import Plan, Tiling
from cubeplan._wire import Message, cells_of, plan_of
from cubeplan.v1 import plan_pb2

# The chip; the kernel; the problem and its constraints; the pins and the calibration; and M,
# or 0, under which all the question's ranges lie.
_Slot = tuple[str | bytes, str, bytes, bytes, int]


@dataclasses.dataclass(frozen=True, slots=True)
class Question:
    """A query, in the form in which it is looked up for any M."""

    message: Message
    chip: str | bytes
    kernel: str
    problem: bytes
    search: bytes
    effort: int
    top: int

    def slot(self, m: int) -> _Slot:
        return (self.chip, self.kernel, self.problem, self.search, m)


@dataclasses.dataclass(frozen=True, slots=True)
class _Entry:
    m_min: int
    m_max: int
    effort: int
    top: int
    plans: tuple[Plan, ...]
    # For a range from a server: the tilings that were measured inside it, by M.
    winners: Mapping[int, Tiling]

    def rank(self) -> tuple[int, ...]:
        """A measurement first; then as the store ranks them."""
        return (self.plans[0].time_kind == "measured", self.effort, self.m_min - self.m_max,
                self.m_min, self.top)


def _simplified(chip: str) -> str:
    return re.sub("ascend|[-_ ]", "", chip.lower())


def _drop_restated(query: Message, chip: Message) -> None:
    """Clears the constraints that are no tighter than the chip, as domain/canonical.cc does."""
    limits = query.constraints
    if limits.max_cores >= chip.cube_cores:
        limits.max_cores = 0
    if limits.l1_budget_bytes >= chip.l1_bytes:
        limits.l1_budget_bytes = 0
    if query.named_fields.get("clock_mhz") in ("0", str(usual_clock_mhz(chip))):
        del query.named_fields["clock_mhz"]


def _reused(plans: Sequence[Plan], top: int) -> tuple[Plan, ...]:
    return tuple(dataclasses.replace(plan, from_store=True, search_us=0,
                                     runners_up=plan.runners_up[:top - 1]) for plan in plans)


def _shortened(interval: Plan, tiling: Tiling) -> Plan:
    note = "adapted from a range by the client, without times"
    return Plan(interval.status, tiling, "; ".join(filter(None, (note, interval.message))),
                m_min=interval.m_min, workspace_bytes=interval.workspace_bytes,
                deployable=interval.deployable, effort=interval.effort, stale=interval.stale,
                warned_rules=interval.warned_rules,
                other_operator_likely=interval.other_operator_likely,
                stock_kernel=interval.stock_kernel, stock_reason=interval.stock_reason)


class Cache:
    """A snapshot's plans, which stay, and the latest `capacity` other answers."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        # For what others work out from the entries. It is replaced whenever they change.
        self.derived_tilings: dict[Hashable, Tiling] = {}
        self._entries: dict[_Slot, tuple[_Entry, ...]] = {}
        self._remembered: collections.deque[tuple[_Slot, _Entry]] = collections.deque()
        # The full names of the snapshot's built-in chips, by their other names and their figures.
        self._chip_names: dict[str | bytes, str] = {}
        self._figures: dict[str | bytes, Message] = {}  # Of those chips, by their full names.
        # Only writers lock: a slot's tuple is replaced whole. A lock for each process, since a
        # fork may copy one that is held.
        self._locks: dict[int, threading.Lock] = {}

    def load_snapshot(self, path: str | os.PathLike[str], keep_stale: bool) -> bool:
        """Returns whether it has stale plans, which are marked if kept."""
        has_stale = False
        for stored in stored_plans(path):
            if is_stale(stored):
                has_stale = True
                if not keep_stale:
                    continue
                for plan in stored.plans:
                    plan.stale = True
            if stored.builtin_chip:
                self._learn_names(stored.query.custom_chip)
                # It stays the chip of its name, should a later release correct a figure.
                stored.query.chip = stored.query.custom_chip.name
            self._add(stored.query, [plan_of(plan) for plan in stored.plans], {})
        return has_stale

    def remember(self, query: Message, plans: Sequence[Plan],
                 winners: Mapping[int, Tiling]) -> None:
        if self.capacity <= 0 or any(plan.cut for plan in plans):
            return
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            if self.find_exact(query):
                return
            self._remembered.append(self._add(query, plans, winners))
            if len(self._remembered) > self.capacity:
                slot, oldest = self._remembered.popleft()
                self._entries[slot] = tuple(e for e in self._entries[slot] if e is not oldest)
                if not self._entries[slot]:
                    del self._entries[slot]
            self.derived_tilings = {}

    def question_of(self, query: Message) -> Question:
        rest = plan_pb2.Query()
        rest.CopyFrom(query)
        rest.problem.m = 0
        for field in ("chip_choice", "kernel", "m_min", "effort", "top", "tiling", "improve",
                      "calibration"):
            rest.ClearField(field)
        chip = query.custom_chip.SerializeToString() or _simplified(query.chip)
        chip = self._chip_names.get(chip, chip)
        figures = query.custom_chip if query.HasField("custom_chip") else self._figures.get(chip)
        if figures is not None:
            _drop_restated(rest, figures)
        if not rest.constraints.ByteSize():  # A server writes it for a named constraint too.
            rest.ClearField("constraints")
        search = plan_pb2.Query(improve=query.improve, calibration=query.calibration)
        if query.tiling.ByteSize():
            search.tiling.CopyFrom(query.tiling)
        return Question(query, chip, query.kernel, rest.SerializeToString(deterministic=True),
                        search.SerializeToString(deterministic=True), query.effort, query.top)

    def find_exact(self, query: Message) -> tuple[Plan, ...]:
        """The answer to this very M or range."""
        entry = self._exact(self.question_of(query), query.m_min, query.problem.m)
        return _reused(entry.plans, query.top) if entry else ()

    def find_in_range(self, query: Message) -> tuple[Plan, ...]:
        """A part of a wider range. The interval that is shortened has a tiling but no times."""
        most = query.problem.m
        least = query.m_min or most
        ranges = self._ranges(self.question_of(query), least, most)
        if not ranges:
            return ()
        plans = [plan for plan in max(ranges, key=_Entry.rank).plans
                 if plan.m_max >= least and plan.m_min <= most]
        last = plans[-1]
        if last.m_max > most and last.tiling is not None:
            last = _shortened(last, adapt_to_m(last.tiling, last.m_max, query.problem, most))
        plans[-1] = dataclasses.replace(last, m_max=most if query.m_min else 0)
        plans[0] = dataclasses.replace(plans[0], m_min=query.m_min)
        return _reused(plans, query.top)

    def find_tiling(self, question: Question, m: int) -> Tiling | None:
        """A legal tiling of one M: a measured one, else that of its own plan or of a range."""
        exact = self._exact(question, 0, m)
        plan = exact.plans[0] if exact else None
        if plan and plan.time_kind == "measured":
            return plan.tiling
        ranges = self._ranges(question, m, m)
        for entry in ranges:
            if m in entry.winners:
                return entry.winners[m]
        if ranges and not plan:
            intervals = max(ranges, key=_Entry.rank).plans
            plan = next((interval for interval in intervals if interval.m_max >= m), None)
        kernel = question.kernel
        # Times are recorded under the family that `stock` picks, for tensors as they are.
        if plan and plan.stock_kernel and "conversion" not in plan.warned_rules:
            kernel = plan.stock_kernel
        if measured := self._measured(question, kernel, m):
            return measured
        if not plan or plan.status != "ok" or plan.tiling is None:
            return None
        return adapt_to_m(plan.tiling, plan.m_max, question.message.problem, m)

    def _measured(self, question: Question, kernel: str, m: int) -> Tiling | None:
        """The problem's fastest tiling, which wins under any search whose pins it keeps."""
        for entry in self._entries.get((question.chip, kernel, question.problem, b"", m), ()):
            if entry.plans[0].time_kind == "measured" and (tiling := entry.plans[0].tiling):
                pins = {} if question.message.improve else cells_of(question.message.tiling)
                if all(getattr(tiling, cell, None) == value for cell, value in pins.items()):
                    return tiling
        return None

    def _exact(self, question: Question, m_min: int, m: int) -> _Entry | None:
        entries = [entry for entry in self._entries.get(question.slot(0 if m_min else m), ())
                   if (entry.m_min, entry.m_max) == (m_min, m)
                   and entry.effort >= question.effort and entry.top >= question.top >= 1]
        return max(entries, key=_Entry.rank) if entries else None

    def _ranges(self, question: Question, least: int, most: int) -> list[_Entry]:
        # That a range has no legal plan says nothing of its parts.
        return [entry for entry in self._entries.get(question.slot(0), ())
                if entry.m_min <= least <= most <= entry.m_max and entry.plans[0].status == "ok"
                and entry.effort >= question.effort and entry.top >= question.top >= 1]

    def _learn_names(self, chip: Message) -> None:
        """Those that FindChip takes, in domain/chip.cc."""
        name = _simplified(chip.name)
        part_number = _simplified(chip.name.rpartition("_")[2])
        self._chip_names[chip.SerializeToString()] = self._chip_names[part_number] = name
        self._figures[name] = plan_pb2.Chip.FromString(chip.SerializeToString())
        if part_number.startswith("95"):  # The 950s were first named Ascend910_95xx.
            self._chip_names["910" + part_number] = name

    def _add(self, query: Message, plans: Sequence[Plan],
             winners: Mapping[int, Tiling]) -> tuple[_Slot, _Entry]:
        slot = self.question_of(query).slot(0 if query.m_min > 0 else query.problem.m)
        entry = _Entry(query.m_min, query.problem.m, query.effort, query.top, tuple(plans), winners)
        self._entries[slot] = (*self._entries.get(slot, ()), entry)
        return slot, entry
