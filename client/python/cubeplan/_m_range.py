"""The rule of domain/m_range.h, which turns an interval's tiling into that of one M."""

import dataclasses

from cubeplan._values import Tiling
from cubeplan._wire import Message


def _ceil_div(value: int, unit: int) -> int:
    return (value + unit - 1) // unit


def _matrices_and_rows(problem: Message, m: int) -> tuple[int, int]:
    if problem.groups == 1:
        return problem.batch, m
    matrices = min(m, problem.active_groups or problem.groups)
    return matrices, _ceil_div(m, matrices)


def adapt_to_m(tiling: Tiling, m_max: int, problem: Message) -> Tiling:
    """The tiling for `problem`, from a legal one for the same problem at `m_max`."""
    t = tiling
    if problem.m >= m_max or min(problem.m, problem.groups, t.single_m, t.single_n, t.single_k,
                                 t.step_m, t.base_m, t.l2_m_tiles) < 1:
        return t
    matrices, rows = _matrices_and_rows(problem, problem.m)
    blocks = _ceil_div(_matrices_and_rows(problem, m_max)[1], t.single_m)
    unit = 64 if problem.trans_a else 16
    share = _ceil_div(rows, blocks * unit) * unit
    single_m = min(t.single_m, max(share, t.step_m * t.base_m))
    blocks_left = _ceil_div(rows, single_m)
    has_partition = t.l2_m_blocks > 0 and t.l2_n_blocks > 0
    partition = t.l2_m_blocks if has_partition else _ceil_div(blocks, t.l2_m_tiles)
    tasks = (matrices * blocks_left
             * _ceil_div(problem.n, t.single_n) * _ceil_div(problem.k, t.single_k))
    return dataclasses.replace(
        t, single_m=single_m, l2_m_tiles=min(t.l2_m_tiles, _ceil_div(blocks_left, partition)),
        batch_cores=min(t.batch_cores, matrices), cores=min(t.cores, tasks))
