"""A chip by its figures, for one that is not built in."""

import dataclasses
import os
from typing import Any

from cubeplan._planner import Planner
from cubeplan.v1 import plan_pb2


@dataclasses.dataclass(frozen=True, slots=True, kw_only=True)
class Chip:
    """One SoC; plan.proto says what each figure means. `arch` is "2201", "3510" or "2002"."""

    name: str
    arch: str
    cube_cores: int
    vector_cores: int
    clock_mhz: int
    l0a_bytes: int
    l0b_bytes: int
    l0c_bytes: int
    l1_bytes: int
    ub_bytes: int
    bt_bytes: int
    fb_bytes: int
    l2_bytes: int
    memory_bytes: int = 0
    memory_bytes_per_cycle: int
    l2_bytes_per_cycle: int
    l0a_load_bytes_per_cycle: int
    l0b_load_bytes_per_cycle: int

    @staticmethod
    def from_file(path: str | os.PathLike[str]) -> "Chip":
        """Reads one of CANN's platform files, as --chip-file does. Needs cubeplan-planner."""
        # An absolute path, since the reader takes "-" for standard input.
        read = Planner("Chip.from_file").call_with_bytes(
            "ReadChipFile", os.fsencode(os.path.abspath(path)))
        return chip_of(plan_pb2.Chip.FromString(read))


FIGURES = [field.name for field in dataclasses.fields(Chip) if field.name not in ("name", "arch")]


# The cards that run faster than their platform files say, as domain/real_chips.cc has them: by
# their name, and the file's clock and memory rate.
_REAL_CLOCKS_MHZ = {("Ascend910B4", 1500, 32): 1650, ("Ascend910_9362", 1500, 32): 1650}


def usual_clock_mhz(chip: Any) -> int:
    """The clock of a query that names none."""
    figures = (chip.name, chip.clock_mhz, chip.memory_bytes_per_cycle)
    return _REAL_CLOCKS_MHZ.get(figures, int(chip.clock_mhz))


def chip_of(message: Any) -> Chip:
    is_known = message.arch in plan_pb2.Arch.values()
    arch = plan_pb2.Arch.Name(message.arch).removeprefix("ARCH_") if is_known else "unknown"
    return Chip(name=message.name, arch=arch,
                **{figure: getattr(message, figure) for figure in FIGURES})
