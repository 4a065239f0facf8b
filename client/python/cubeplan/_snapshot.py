"""Reads the snapshot file that store.proto describes."""

import gzip
import os
import struct
import zlib
from collections.abc import Iterator

from google.protobuf.message import DecodeError

from cubeplan._errors import InvalidArgument
from cubeplan._wire import Message
from cubeplan.v1 import store_pb2

_MAGIC = b"CUBEPLAN"
_FORMAT = 2
_MAX_RECORD_BYTES = 4 << 20
# Those of domain/versions.cc.
RULES_VERSION = 2
MODEL_VERSION = 2


def _number(file: gzip.GzipFile) -> int:
    return int(struct.unpack("<I", file.read(4))[0])


def is_stale(stored: Message) -> bool:
    """Whether an older release found the plans, under rules that may have let unsafe ones pass."""
    return bool(stored.rules_version < RULES_VERSION or stored.model_version < MODEL_VERSION)


def stored_plans(path: str | os.PathLike[str]) -> Iterator[Message]:
    """Each StoredPlan. Damage may show only after the last."""
    problem = "is not a cubeplan snapshot; `cubeplan store export` writes one"
    try:
        with gzip.open(path, "rb") as file:
            if file.read(len(_MAGIC)) == _MAGIC:
                problem = "is damaged or cut short; copy or export it again"
                if not 1 <= (version := _number(file)) <= _FORMAT:
                    raise InvalidArgument(f"the snapshot {path} has format {version}, and this "
                                          f"version reads up to format {_FORMAT}; upgrade cubeplan")
                while 0 < (size := _number(file)) <= _MAX_RECORD_BYTES:
                    record = store_pb2.Record.FromString(file.read(size))
                    stored = record.plan if record.HasField("plan") else record.measured_plan
                    if stored.plans:
                        yield stored
                # Reading past the end is what compares the checksum.
                if size == 0 and not file.read(1):
                    return
    except (gzip.BadGzipFile, EOFError, zlib.error, struct.error, DecodeError):
        pass
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    raise InvalidArgument(f"{path} {problem}")
