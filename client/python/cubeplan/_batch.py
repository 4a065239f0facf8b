"""Sends a batch as chunks, a few at once, so that gRPC spreads them over the servers."""

import collections
import itertools
import math
import time
import uuid
from collections.abc import Generator, Iterable, Iterator
from typing import Any

import grpc

from cubeplan._errors import Error, Overloaded, Unavailable
from cubeplan._link import Link
from cubeplan._wire import Message

_FIRST_CHUNK_ROWS = 16
_MAX_CHUNK_ROWS = 256
# How long a batch waits for a server that was there to come back.
_RESTART_SECONDS = 15.0


class Batch:
    """The chunks in flight. Their answers are read in the order of sending."""

    def __init__(self, link: Link, operation: int) -> None:
        self._link = link
        self._operation = operation
        self._name = uuid.uuid4().hex
        self._calls: collections.deque[Any] = collections.deque()
        self._may_wait = link.wait_for_server

    def run(self, queries: Iterable[Message | None]) -> Generator[Message | None, None, None]:
        """Each query's Answer. None, which needs no server, stays None."""
        in_flight = 1 + 2 * len(self._link.addresses)
        rows = iter(queries)
        chunks: collections.deque[list[Message | None]] = collections.deque()
        sent = 0
        try:
            while True:
                size = min(max(sent // in_flight, _FIRST_CHUNK_ROWS), _MAX_CHUNK_ROWS)
                if len(chunks) < in_flight and (chunk := list(itertools.islice(rows, size))):
                    sent += len(chunk)
                    chunks.append(chunk)
                    if asked := [query for query in chunk if query is not None]:
                        self._calls.append(self._start(asked))
                elif chunks:
                    chunk = chunks.popleft()
                    answers = self._answers([query for query in chunk if query is not None])
                    yield from (None if query is None else next(answers) for query in chunk)
                    if any(query is not None for query in chunk):
                        next(answers, None)  # Sees the call end, so that it is not cancelled.
                        self._calls.popleft()
                else:
                    return
        finally:
            for call in self._calls:
                self._link.cancel(call)

    def _start(self, asked: list[Message]) -> Any:
        return self._link.start_batch(self._operation, asked, self._name)

    def _answers(self, asked: list[Message]) -> Iterator[Message]:
        """Reads the first call, and sends again what a dead server left unanswered."""
        link = self._link
        patience = (link.timeout or math.inf) if link.wait_for_server else _RESTART_SECONDS
        answered = 0
        give_up = math.inf
        while answered < len(asked):
            try:
                for response in self._calls[0]:
                    self._may_wait, give_up = True, math.inf
                    answered += len(response.answers)
                    yield from response.answers
                error = Error("the server left out answers")
            except grpc.RpcError as failure:
                error = link.error_of(failure)
            if answered >= len(asked):
                return
            give_up = min(give_up, time.monotonic() + patience)
            may_pass = isinstance(error, Overloaded) or (
                isinstance(error, Unavailable) and self._may_wait)
            if not may_pass or time.monotonic() >= give_up:
                raise error
            time.sleep(0.02)
            self._calls[0] = self._start(asked[answered:])
