"""The channel to the servers. Balancing, failover and retries are gRPC's own."""

import copy
import ctypes
import dataclasses
import json
import os
import re
import socket
import threading
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import grpc

from cubeplan._errors import Error, Forked, InvalidArgument, Unavailable, error_of
from cubeplan._wire import Message
from cubeplan.v1 import service_pb2

# gRPC's fork handlers can deadlock the parent in fork(), and no child uses gRPC here.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

File = str | os.PathLike[str]

_OPTIONS = [
    ("grpc.service_config", json.dumps({
        "loadBalancingConfig": [{"round_robin": {}}],
        "methodConfig": [{"name": [{}], "retryPolicy": {
            "maxAttempts": 5, "initialBackoff": "0.1s", "maxBackoff": "2s", "backoffMultiplier": 2,
            # A stopping server cancels the calls that it has not taken up.
            "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED", "CANCELLED"]}}]})),
    # A cluster's http_proxy leads out of it, not to its own servers.
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # Pings end the calls to a server that vanished without closing.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
]

# The process in which any client first used gRPC, whose threads a fork does not copy.
_grpc_process: int | None = None
_channels_and_calls: weakref.WeakSet[Any] = weakref.WeakSet()


def _leave_to_parent() -> None:
    """Finalising these in a child would wait for ever on the parent's threads."""
    for inherited in list(_channels_and_calls):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))


os.register_at_fork(after_in_child=_leave_to_parent)


@dataclasses.dataclass(frozen=True)
class Tls:
    """PEM files. Without `ca_file` the system's authorities are trusted."""

    ca_file: File | None = None
    cert_file: File | None = None
    key_file: File | None = None
    server_name: str | None = None


def _read(path: File | None) -> bytes | None:
    try:
        content = None if path is None else Path(path).read_bytes()
    except OSError as error:
        raise InvalidArgument(f"cannot read {path}: {error.strerror}") from None
    if content == b"":  # gRPC would trust the system's authorities instead.
        raise InvalidArgument(f"{path} is empty")
    return content


def _token_of(path: File) -> str:
    for line in (_read(path) or b"").splitlines():
        if (words := line.split()) and not words[0].startswith(b"#"):
            if re.fullmatch(rb"[!-~]{1,4096}", words[0]):  # gRPC's headers end at 8 KiB.
                return words[0].decode()
            break
    raise InvalidArgument(f"{path} holds no token of up to 4096 printable ASCII characters")


def _socket_of(address: str) -> str:
    """gRPC would read the refused characters as parts of a URI."""
    if found := re.fullmatch(r"unix:(?://(?=/))?(?!//)([^%?#,]{1,107})", address):
        return found[1]
    raise InvalidArgument(f"{address!r}: a socket path has 1 to 107 bytes, and must not start "
                          "with // or hold any of % ? # ,")


def _target_of(addresses: Sequence[str]) -> str:
    """One address is left to gRPC. It takes a list only as numbers, or only as sockets."""
    if all(address.startswith("unix:") for address in addresses):
        return "unix:" + ",".join(map(_socket_of, addresses))
    ports = []
    for address in addresses:
        host, _, port = address.rpartition(":")
        if not re.fullmatch(r"(\[[^/?#]+]|[^][:/?#]+):[0-9]{1,5}", address) or int(port) > 65535:
            raise InvalidArgument(f"{address!r}: give addresses all as HOST:PORT or [IPV6]:PORT, "
                                  "or all as unix:PATH")
        if len(addresses) == 1:
            return f"dns:///{address}"
        try:
            ports += [f"[{found[4][0]}]:{port}" for found in socket.getaddrinfo(
                host.strip("[]"), None, socket.AF_INET6, socket.SOCK_STREAM,
                flags=socket.AI_V4MAPPED | socket.AI_ALL)]
        except socket.gaierror:
            continue  # A replica may be gone, name and all.
    if not ports:
        raise Unavailable(f"cannot resolve any of {', '.join(addresses)}")
    return "ipv6:" + ",".join(ports)


class Link:
    """Opens its channel at the first call, so that a client may be made before a fork."""

    def __init__(self, addresses: Sequence[str], timeout: float | None, wait_for_server: bool,
                 tls: Tls | None, token_file: File | None) -> None:
        self.addresses = addresses
        self.timeout = timeout
        self.wait_for_server = wait_for_server
        self._target = _target_of(addresses)
        self._pem = tls and [_read(file) for file in (tls.ca_file, tls.key_file, tls.cert_file)]
        if tls and (tls.key_file is None) != (tls.cert_file is None):
            raise InvalidArgument("mutual TLS needs both cert_file and key_file")
        self._options = list(_OPTIONS)
        if name := (tls and tls.server_name) or (self._target.startswith("ipv6:") and addresses[0]):
            self._options.append(("grpc.default_authority", name))
        token = token_file and _token_of(token_file)
        self._metadata = [("authorization", f"Bearer {token}")] if token else []
        self._lock = threading.Lock()
        self._channel: Any = None

    def to_first_address(self) -> "Link":
        """For jobs, which live in one server's store."""
        if len(self.addresses) == 1:
            return self
        first = copy.copy(self)
        first.addresses = self.addresses[:1]
        first._target = _target_of(first.addresses)
        first._lock, first._channel = threading.Lock(), None
        return first

    def call(self, method: str, request: Message, response_type: Any,
             service: str = "Planner") -> Message:
        call = self._open().unary_unary(f"/cubeplan.v1.{service}/{method}",
                                        response_deserializer=response_type.FromString)
        try:
            return call(request.SerializeToString(), timeout=self.timeout, metadata=self._metadata,
                        wait_for_ready=self.wait_for_server)
        except grpc.RpcError as failure:
            raise self.error_of(failure) from None

    def send(self, method: str, parts: Sequence[bytes], response_type: Any) -> Message:
        """A call that takes a stream. It may take the timeout for each part."""
        call = self._open().stream_unary(f"/cubeplan.v1.{method}",
                                         response_deserializer=response_type.FromString)
        try:
            return call(iter(parts), timeout=self.timeout and min(self.timeout * len(parts), 1e9),
                        metadata=self._metadata, wait_for_ready=self.wait_for_server)
        except grpc.RpcError as failure:
            raise self.error_of(failure) from None

    def read(self, method: str, request: Message, response_type: Any,
             timeout: float | None) -> Iterator[Message]:
        """A call that gives a stream. With no timeout, it does not wait for a server."""
        call = self._open().unary_stream(f"/cubeplan.v1.{method}",
                                         response_deserializer=response_type.FromString)
        running = call(request.SerializeToString(), timeout=timeout, metadata=self._metadata,
                       wait_for_ready=self.wait_for_server and timeout is not None)
        _channels_and_calls.add(running)
        try:
            yield from running
        except grpc.RpcError as failure:
            raise self.error_of(failure) from None
        finally:
            self.cancel(running)

    def start_batch(self, operation: int, queries: Sequence[Message], name: str) -> Any:
        """The call, which runs already, and yields its BatchResponses.

        The calls of one `name` have one share of a server's workers between them.
        """
        request = service_pb2.BatchRequest(
            operation=operation, queries=queries, row_timeout_seconds=self.timeout or 0)
        call = self._open().unary_stream("/cubeplan.v1.Planner/RunBatch",
                                         response_deserializer=service_pb2.BatchResponse.FromString)
        running = call(request.SerializeToString(),
                       metadata=[*self._metadata, ("cubeplan-batch", name)])
        _channels_and_calls.add(running)
        return running

    def cancel(self, running: Any) -> None:
        if _grpc_process == os.getpid():
            running.cancel()

    def error_of(self, failure: Any) -> Error:
        error = error_of(failure.code().value[0], failure.details())
        if isinstance(error, Unavailable):
            return Unavailable(
                f"the server at {', '.join(self.addresses)} is unavailable ({error}); "
                "check that cubeplan-server runs there, with the same TLS settings")
        return error

    def close(self) -> None:
        if _grpc_process == os.getpid():
            with self._lock:
                if self._channel is not None:
                    self._channel.close()
                self._channel = None

    def _open(self) -> Any:
        global _grpc_process
        _grpc_process = _grpc_process or os.getpid()
        if _grpc_process != os.getpid():
            raise Forked("gRPC cannot be used in a process forked after its parent has called a "
                         "server; only cached and snapshot plans answer here. Make the first call "
                         "after forking, or start processes with 'spawn'")
        with self._lock:
            if self._channel is None and self._pem:
                self._channel = grpc.secure_channel(
                    self._target, grpc.ssl_channel_credentials(*self._pem), self._options)
            elif self._channel is None:
                self._channel = grpc.insecure_channel(self._target, self._options)
            _channels_and_calls.add(self._channel)
            return self._channel
