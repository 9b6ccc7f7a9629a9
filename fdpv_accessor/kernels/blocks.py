"""Means of blocks of samples.

A `grid` has a column for each series, and one for the end. Its rows hold the number of the series'
first sample, of its first octet of 8 samples, and of its first block of 32.
"""

from .jit import Floats, Ints, helper, index, kernel, scalar, scalar_kernel

SAMPLES, OCTETS, BLOCKS = range(3)
OCTET_OCTAVE, BLOCK_OCTAVE = 3, 5
OCTET, BLOCK = 1 << OCTET_OCTAVE, 1 << BLOCK_OCTAVE


@helper
def total_about(rows: Floats, r: int, lo: int, hi: int, origin: float) -> float:
    """The sum of a row less origin. If that is among the values, an offset costs no precision."""
    total = 0.0
    for i in range(hi - lo):
        total += rows[index(r), index(lo + i)] - origin
    return total


@scalar
def total_by_octets(
    rows: Floats, octets: Floats, r: int, zero: int, lo: int, hi: int, origin: float
) -> float:
    """`total_about`, from the means of whole octets. Octet i starts at sample zero + 8 i."""
    first, stop = (lo - zero + OCTET - 1) >> OCTET_OCTAVE, (hi - zero) >> OCTET_OCTAVE
    whole = max(stop - first, 0) * OCTET
    total, head = OCTET * total_about(octets, r, first, stop, origin), zero + OCTET * first - lo
    for i in range(hi - lo - whole):
        total += rows[index(r), index(lo + i + whole * (i >= head))] - origin
    return total


@scalar
def step_mean(values: Floats, grid: Ints, s: int, lo: int, hi: int) -> float:
    """The mean, over some samples of series s, of a row that has a value for each block.

    Two whole blocks or more count alone, since the others belong in part to the neighbours.
    """
    zero = grid[SAMPLES, s] - BLOCK * grid[BLOCKS, s]
    end, final = grid[SAMPLES, s + 1], grid[BLOCKS, s + 1] - 1
    first = (lo - zero + BLOCK - 1) >> BLOCK_OCTAVE
    stop = final + 1 if hi == end else min((hi - zero) >> BLOCK_OCTAVE, final)
    if stop - first > 1:
        return total_about(values, 0, first, stop, 0.0) / (stop - first)
    total, at = 0.0, lo
    while at < hi:
        b = min((at - zero) >> BLOCK_OCTAVE, final)
        until = hi if b == final else min(zero + BLOCK * (b + 1), hi)
        total, at = total + values[0, index(b)] * (until - at), until
    return total / (hi - lo)


@scalar
def mean_of_four(rows: Floats, r: int, t: int) -> float:
    first = rows[index(r), index(t)] + rows[index(r), index(t + 1)]
    return (first + (rows[index(r), index(t + 2)] + rows[index(r), index(t + 3)])) / 4


@scalar
def mean_of_octet(rows: Floats, r: int, t: int) -> float:
    return (mean_of_four(rows, r, t) + mean_of_four(rows, r, t + 4)) / 2


@scalar_kernel
def block_means(
    rows: Floats,
    octets: Floats,
    variance: Floats,
    grid: Ints,
    series: Ints,
    starts: Ints,
    octaves: Ints,
    firsts: Ints,
    out: Floats,
    first: int,
    stop: int,
) -> None:
    """Fill the columns of `out` from `first` to `stop`.

    Those from `firsts[k]` on get means of 2 ** octaves[k] samples, from `starts[k]` on. They come
    from the `octets` if there are any and they are fine enough. A row of `variance` by blocks goes
    last, repeated or averaged.
    """
    for k in range(len(series)):
        at = max(firsts[k], first)
        count, s = min(firsts[k + 1], stop) - at, series[k]
        start = starts[k] - grid[SAMPLES, s] + ((at - firsts[k]) << octaves[k])
        for row in range(len(rows) + len(variance) if count > 0 else 0):
            source, r, level, shift, to = rows, row, SAMPLES, 0, row
            if row == len(rows):
                source, r, level, shift, to = variance, 0, BLOCKS, BLOCK_OCTAVE, len(out) - 1
            elif len(octets) and octaves[k] >= OCTET_OCTAVE:
                source, level, shift = octets, OCTETS, OCTET_OCTAVE
            lo, octave = grid[level, s] + (start >> shift), octaves[k] - shift
            if octave < 0:
                i, phase = 0, (start & BLOCK - 1) >> octaves[k]
                while i < count:
                    value = source[r, index(min(lo, grid[BLOCKS, s + 1] - 1))]
                    times = min((1 << -octave) - phase, count - i)
                    for j in range(times):
                        out[to, index(at + i + j)] = value
                    i, lo, phase = i + times, lo + 1, 0
            elif octave == 0:
                for i in range(count):
                    out[to, index(at + i)] = source[r, index(lo + i)]
            elif octave == 1:
                for i in range(count):
                    t = lo + 2 * i
                    out[to, index(at + i)] = (source[r, index(t)] + source[r, index(t + 1)]) / 2
            elif octave == 2:
                for i in range(count):
                    out[to, index(at + i)] = mean_of_four(source, r, lo + 4 * i)
            else:
                share = OCTET / (1 << octave)
                for i in range(count):
                    t, end = lo + (i << octave), lo + (i + 1 << octave)
                    origin = source[r, index(t)]
                    total = 0.0
                    while t < end:
                        total += mean_of_octet(source, r, t) - origin
                        t += OCTET
                    out[to, index(at + i)] = origin + total * share


@kernel
def magnitudes(bits: Ints, offsets: Ints, out: Ints, first: int, stop: int) -> None:
    """Each series' largest absolute value in a range, by the bits, in which NaN is the largest."""
    for s in range(len(out)):
        lo, largest = max(offsets[s], first), 0
        for i in range(min(offsets[s + 1], stop) - lo):
            size = bits[index(lo + i)] & 0x7FFFFFFFFFFFFFFF
            largest = size if size > largest else largest
        out[s] = largest
