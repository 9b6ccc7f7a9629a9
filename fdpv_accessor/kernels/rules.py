"""Where a boundary may lie, and where one must."""

from typing import NamedTuple

from .jit import Floats, inlined, plain


class Rules(NamedTuple):
    n: int
    clock: Floats  # the times of the samples; empty if no rule needs them
    min_count: int
    min_span: float
    max_gap: float


@inlined
def is_pause(rules: Rules, at: int) -> bool:
    """Whether a segment must start or stop at sample `at`: after a pause, or at an end."""
    if at == 0 or at == rules.n:
        return True
    return len(rules.clock) > 0 and rules.clock[at] - rules.clock[at - 1] > rules.max_gap


@inlined
def is_tied(rules: Rules, at: int) -> bool:
    """Whether a boundary at sample `at` would part equal time stamps."""
    return 0 < at < len(rules.clock) and rules.clock[at] == rules.clock[at - 1]


@plain
def untied(rules: Rules, at: int) -> int:
    """The first sample from `at` on at which a boundary parts no equal time stamps."""
    if not is_tied(rules, at):
        return at
    beyond = rules.n
    while beyond - at > 1:
        middle = (at + beyond) // 2
        at, beyond = (middle, beyond) if rules.clock[middle] == rules.clock[at] else (at, middle)
    return beyond


@inlined
def is_long_enough(rules: Rules, lo: int, hi: int) -> bool:
    if hi - lo < rules.min_count:
        return False
    if rules.min_span == 0:
        return True
    last = hi - 1 if is_pause(rules, hi) else hi
    return rules.clock[last] - rules.clock[lo] >= rules.min_span


@inlined
def may_split(rules: Rules, lo: int, at: int, hi: int) -> bool:
    return (
        is_long_enough(rules, lo, at) and is_long_enough(rules, at, hi) and not is_tied(rules, at)
    )


@plain
def nearest_allowed(rules: Rules, at: int, end: int) -> int:
    """The place nearest to `at`, towards `end`, with a long enough segment between them."""
    near, far = at, end
    while abs(far - near) > 1:
        middle = (near + far) // 2
        if is_long_enough(rules, min(at, middle), max(at, middle)):
            far = middle
        else:
            near = middle
    return untied(rules, far)
