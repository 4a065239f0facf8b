"""Finds the measured tilings inside a range, which a server's answer to the range leaves out."""

import contextlib
import time

from cubeplan._errors import NotFound
from cubeplan._link import Link
from cubeplan._values import Tiling
from cubeplan._wire import Message, tiling_of
from cubeplan.v1 import plan_pb2, service_pb2, store_pb2

# A list is kept for so many times as long as it took to read. So a short one is always fresh,
# and a long one is not read again for each of a model's layers.
_KEEP_FACTOR = 10


class MeasuredShapes:
    """The shapes of which a server has times."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._ms: dict[tuple[int, int], set[int]] = {}  # By n and k.
        self._expiry = 0.0

    def winners_in(self, query: Message) -> dict[int, Tiling]:
        """By M. The server judges which times count for the query."""
        if time.monotonic() >= self._expiry:
            self._read()
        winners = {}
        one = plan_pb2.Query()
        one.CopyFrom(query)
        one.m_min = 0
        for m in self._ms.get((query.problem.n, query.problem.k), ()):
            if query.m_min <= m <= query.problem.m:
                one.problem.m = m
                with contextlib.suppress(NotFound):
                    plan = self._link.call("Lookup", one, service_pb2.PlanList).plans[0]
                    if plan.time_kind == plan_pb2.TIME_KIND_MEASURED:
                        winners[m] = tiling_of(plan.tiling)
        return winners

    def _read(self) -> None:
        start = time.monotonic()
        ms: dict[tuple[int, int], set[int]] = {}
        for record in self._link.read(
                "Store/ListRecords",
                service_pb2.ListRecordsRequest(measurements=True, newer_records=True),
                store_pb2.Record, self._link.timeout):
            problem = record.measurement.measurement.query.problem
            ms.setdefault((problem.n, problem.k), set()).add(problem.m)
        end = time.monotonic()
        self._ms, self._expiry = ms, end + _KEEP_FACTOR * (end - start)
