"""Each kernel against its oracle. Arrays have the forms that the package passes, so that nothing
is compiled a second time."""

from functools import partial
from itertools import combinations, pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import fft

import naive
import oracles
import plain
from fdpv_accessor.batch import ragged
from fdpv_accessor.batch.blocks import NO_ROWS, Blocks
from fdpv_accessor.classic.exact import Problem
from fdpv_accessor.inference.segments import noises
from fdpv_accessor.kernels import (
    allan,
    blocks,
    curve,
    cycles,
    derivative,
    likelihoods,
    local,
    locate,
    moments,
    partition,
    published,
    residuals,
    room,
    sides,
    spikes,
    weights,
    windows,
)
from fdpv_accessor.kernels.jit import frozen
from fdpv_accessor.models.base import Cost
from fdpv_accessor.noise.curve import SHAPES
from fdpv_accessor.search.candidates import KINK_AND_JUMP, STEP
from fdpv_accessor.search.least_squares import Regressions

LENGTHS = [1, 2, 3, 4, 5, 6, 31, 32, 33, 63, 64, 1, 97, 200, 7]
NO_CLOCK = frozen(np.empty(0))

each_kind = pytest.mark.parametrize("kind", ["noise", "ties", "flat", "offset", "spiky"])
each_shape = pytest.mark.parametrize(("q", "c"), [(0, 1), (0, 3), (1, 1), (1, 2), (2, 1), (3, 2)])


def draw(rng, kind, n):
    y = rng.normal(size=n) + 3 * (rng.normal(size=n) * (rng.random(n) < 0.03)).cumsum()
    if kind == "ties":
        y = y.round()
    elif kind == "flat":
        y = y[(rng.random(n) < 0.08).cumsum().clip(0, n - 1)]
    elif kind == "offset":
        y = (y * 1024).round() / 1024 + 2.0**24
    elif kind == "spiky":
        y += 50 * rng.normal(size=n) * (rng.random(n) < 0.06)
    return frozen(y)


def regression_data(rng, kind, n, q, c):
    z, x = ([draw(rng, kind, n) for _ in range(rows)] for rows in (c, q))
    return frozen(np.array(z)), frozen(np.reshape(x, (q, n)))


def stamps(rng, n):
    """Uneven, and about a quarter of them repeat the one before."""
    return frozen(rng.integers(0, 4, n).cumsum() + 2.0**30)


def offsets_of(counts):
    return np.append(0, np.cumsum(counts))


def layout(lengths):
    """Where the series start, the edges of their blocks, and the first block of each."""
    offsets, size = offsets_of(lengths), blocks.BLOCK
    starts = [range(a, max(b - size, a) + 1, size) for a, b in pairwise(offsets)]
    return offsets, np.concatenate([*starts, offsets[-1:]]), offsets_of(list(map(len, starts)))


def in_parts(job, count):
    """As the cores share a kernel."""
    for first, stop in pairwise([0, count // 3, count // 3 + 1, count]):
        job(first, stop)


def with_cuts(rng, offsets, count):
    return np.union1d(offsets, rng.integers(offsets[0], offsets[-1], count))


def table(z, x, cuts, noise=None, scratch=1):
    count, grid = len(cuts) - 1, Blocks(cuts[[0, -1]])
    m = moments.moment_table(count + scratch, len(x), len(z))
    if len(x):
        moments.summarise_segments(z, x, None, cuts[:-1], cuts[1:], m, shape(z, x)[1], 0, count)
    else:
        ones = frozen(np.ones((1, grid.firsts[-1])))
        moments.average_segments(z, grid.octet_means(z), ones, grid.table, cuts, m, 0, count)
    if noise is not None:
        m[:count, moments.LOCAL_VARIANCE] = [noise[a:b].mean() for a, b in pairwise(cuts)]
    return m


def shape(z, x):
    return moments.kernel_shape(len(x), len(z))


def close(got, expected, tolerance=1e-7):
    assert_allclose(got, expected, rtol=tolerance, atol=tolerance, equal_nan=False)


def test_blocks_know_their_edges():
    offsets, edges, firsts = layout(LENGTHS)
    assert_array_equal(Blocks(offsets).edges, edges)
    assert_array_equal(Blocks(offsets).firsts, firsts)


@each_kind
def test_survey(rng, kind):
    offsets, edges, firsts = layout(LENGTHS * 3)
    y, out = draw(rng, kind, offsets[-1]), np.full((6, firsts[-1]), np.nan)
    for first, stop in pairwise(firsts[[0, 5, 20, -1]]):
        local.survey(y, Blocks(offsets).table, out, first, stop)
    for a, b in pairwise(firsts):
        own = edges[a : b + 1]
        expected = oracles.survey(y[own[0] : own[-1]], own - own[0], local.GROSS_STEP, local.TIE)
        close(out[:, a:b], expected)


@each_kind
def test_pool_blocks(rng, kind):
    firsts, resolution = offsets_of(LENGTHS), rng.choice([0, 0, 1.5], len(LENGTHS))
    steps = np.abs([draw(rng, kind, firsts[-1]) for _ in range(6)])
    steps[local.MAGNITUDE] *= 10.0 ** rng.integers(0, 12, firsts[-1])
    out, sums = np.empty((2, firsts[-1])), np.empty((4, 2, len(LENGTHS)))
    for own, (first, stop) in zip(sums, pairwise([0, 20, 23, 400, firsts[-1]]), strict=True):
        work = np.full((2, stop - first + 8), np.nan)
        local.pool_blocks(steps, firsts, resolution, work, out, own, first, stop)
    for s, (a, b) in enumerate(pairwise(firsts)):
        std, variance, means = oracles.pool_blocks(steps[:, a:b], resolution[s])
        assert_allclose(out[:, a:b], [std, variance], rtol=1e-12)
        assert_allclose(sums[..., s].sum(axis=0) / (b - a), means, rtol=1e-12)


@each_kind
def test_bend_roots(rng, kind):
    offsets, edges, firsts = layout(LENGTHS)
    y, out = draw(rng, kind, offsets[-1]), np.full(offsets[-1], np.nan)
    limits = rng.uniform(0.5, 1, (3, firsts[-1])) * [[0.2], [2], [1]]
    in_parts(partial(local.bend_roots, y, Blocks(offsets).table, limits, out), firsts[-1])
    limits = limits.repeat(np.diff(edges), axis=1)
    for a, b in pairwise(offsets):
        close(out[a:b], oracles.bend_roots(y[a:b], *limits[:, a:b]))


def test_magnitudes():
    series = [[], [-0.0], [1, -3, 2], [5e-324], [1e308, -np.inf], [np.inf, -np.nan, 1], range(99)]
    offsets, out = offsets_of(list(map(len, series))), np.empty((2, len(series)), np.int64)
    bits = frozen(np.concatenate(series)).view(np.int64)
    blocks.magnitudes(bits, offsets, out[0], 0, 3)
    blocks.magnitudes(bits, offsets, out[1], 3, len(bits))
    expected = [np.abs(own).max(initial=0) for own in series]
    assert_array_equal(out.max(axis=0).view(float), expected)


@each_kind
@pytest.mark.parametrize("count", [0, 10, 40, 400])
def test_average_segments(rng, kind, count):
    offsets, edges, firsts = layout([*LENGTHS, 1023, 95, 127, 640])
    grid, z = Blocks(offsets), regression_data(rng, kind, offsets[-1], 0, 2)[0]
    variance, cuts = frozen(rng.random((1, firsts[-1]))), with_cuts(rng, offsets, count)
    cuts = np.union1d(cuts, rng.choice(edges, count // 4))
    m, given = np.empty((len(cuts) - 1, 4)), (z, grid.octet_means(z), variance, grid.table, cuts)
    in_parts(partial(moments.average_segments, *given, m), len(m))
    for row, (a, b) in zip(m, pairwise(cuts), strict=True):
        expected = b - a, oracles.step_mean(variance[0], edges, a, b), *z[:, a:b].mean(axis=1)
        close(row, expected, 1e-13)


@each_kind
@pytest.mark.parametrize("octave", range(8))
@pytest.mark.parametrize("by_octets", [False, True])
def test_block_means(rng, kind, octave, by_octets):
    grid = Blocks(offsets_of([*LENGTHS, 1023, 512]))
    z, variance = regression_data(rng, kind, grid.samples, 0, 2)[0], rng.random(grid.firsts[-1])
    runs = grid.runs(octave + rng.integers(0, 2, len(grid.series)))
    out, octets = np.empty((3, runs.firsts[-1])), grid.octet_means(z) if by_octets else NO_ROWS
    given = z, octets, frozen(variance)[None], grid.table, *runs.tiled(3), out
    in_parts(partial(blocks.block_means, *given), out.shape[1])
    for y, got in zip(z, out, strict=False):
        parts = map(
            oracles.block_means, np.split(y, grid.offsets[1:-1]), 2**runs.octaves, strict=True
        )
        close(got, np.concatenate(list(parts)), 1e-13)
    own = np.split(variance, grid.firsts[1:-1]), runs.octaves - 5, np.diff(runs.firsts)
    close(out[2], np.concatenate(list(map(oracles.regrid, *own, strict=True))))


@each_kind
def test_sums_of_segments(rng, kind):
    cuts = offsets_of([0, *LENGTHS, 0, 2])
    y, fourth = draw(rng, kind, cuts[-1]), np.empty(len(cuts) - 1)
    in_parts(partial(local.fourth_powers, y, cuts, fourth), len(fourth))
    parts = np.split(y, cuts[1:-1])
    close(fourth, [(own**4).sum() for own in parts])
    expected = [(own.mean(), own.var() * len(own)) if len(own) else [np.nan] * 2 for own in parts]
    assert_allclose(ragged.moments(y, cuts).T, expected, rtol=1e-12, atol=1e-12)


@each_kind
@pytest.mark.parametrize("reach", [1, 2, 5])
def test_find_spikes(rng, kind, reach):
    offsets, edges, firsts = layout([2 * reach + 1] * 8 + [2 * reach + 2, 31, 64, 100])
    y, owner = draw(rng, kind, offsets[-1]), np.arange(len(firsts) - 1).repeat(np.diff(firsts))
    y = frozen(y + 4 * (rng.random(len(y)) < 0.15))
    spans = np.column_stack(
        [edges[:-1], edges[1:], offsets[owner], offsets[owner + 1], np.full(len(owner), reach)]
    )
    places, medians = np.empty(len(y), np.int64), np.empty(len(y))
    count = spikes.find_spikes(y, spans, np.full(len(owner), 2.0), places, medians)
    expected = [
        (a + i, median)
        for a, b in pairwise(offsets)
        for i, median in oracles.spikes(y[a:b], reach, 2.0).items()
    ]
    assert expected
    assert list(zip(places[:count], medians[:count], strict=True)) == expected


@pytest.mark.parametrize("hold", [1, 3, 12])
def test_short_runs_are_real_and_come_from_all_along(rng, hold):
    offsets = offsets_of([*LENGTHS, 20_000])
    n, spans = offsets[-1], np.column_stack([offsets[:-1], offsets[1:]])
    y = frozen(rng.normal(size=n)[(rng.random(n) < 1 / hold).cumsum() - 1] + 1e-9 * rng.random(n))
    steps, lengths = np.zeros((len(spans), 64)), np.zeros((len(spans), 64), np.int64)
    spikes.short_runs(y, spans, np.full(len(spans), 1e-8), 7, steps, lengths)
    for (a, b), own_steps, own_lengths in zip(spans, steps, lengths, strict=True):
        ends = {(step, length): end for step, length, end in oracles.short_runs(y[a:b], 1e-8, 7)}
        got = [run for run in zip(own_steps, own_lengths, strict=True) if run[1]]
        assert got[:8] == list(ends)[:8]
        assert set(got) <= set(ends)
        assert all(ends[first] < ends[second] for first, second in pairwise(got))
    assert len(got) == 64
    assert np.histogram([ends[run] for run in got], 4, (0, 20_000))[0].min() >= 4


@each_kind
@pytest.mark.parametrize(("contrasts", "c"), [(STEP, 1), (STEP, 3), (KINK_AND_JUMP, 2)])
def test_scan(rng, kind, contrasts, c):
    firsts, series = offsets_of(LENGTHS), len(LENGTHS)
    z, noise = regression_data(rng, kind, firsts[-1], 0, c)[0], rng.uniform(0.5, 2, firsts[-1])
    octaves, wanted = rng.integers(0, 3, (2, series))
    raised, most = rng.choice([1.0, 5.0], series), max(LENGTHS)
    spreads, peaks = np.full((2, 1 + series, 6), -1.0), np.zeros(firsts[-1] + 1, bool)
    means = np.pad(np.vstack([z, noise]), [(0, 0), (0, most // 2)])
    given = firsts, octaves, np.array(LENGTHS) << octaves, wanted, raised, contrasts
    derivative.scan(means, *given, np.empty(most), spreads, peaks, 1)
    for s, (a, b) in enumerate(pairwise(firsts)):
        relative, typical, places = oracles.scan(
            z[:, a:b], noise[a:b], 2 ** octaves[s], contrasts, raised[s], 20.0, 0.01
        )
        got, asked = spreads[:, 1 + s, : len(relative)], slice(wanted[s], wanted[s] + 2)
        close(got[derivative.RELATIVE], relative)
        close(got[derivative.TYPICAL, asked] ** 2, typical[asked])
        assert set(np.flatnonzero(peaks[a:b])) == places


@each_kind
@each_shape
def test_moments_of_segments(rng, kind, q, c):
    cuts = offsets_of(LENGTHS)
    z, x = regression_data(rng, kind, cuts[-1], q, c)
    fit = Regressions(table(z, x, cuts, scratch=0), q, c)
    assert_array_equal(fit.n, LENGTHS)
    for k, (a, b) in enumerate(pairwise(cuts)):
        close(fit.mean_z[k], z[:, a:b].mean(axis=1), 1e-13)
        close(fit.mean_x[k], x[:, a:b].mean(axis=1), 1e-13)
        own = oracles.centred(x[:, a:b])
        close(fit.xx[k], own @ own.T)
        close(fit.xz[k], own @ oracles.centred(z[:, a:b]).T)
        close(fit.slopes[k], oracles.regression(z[:, a:b], x[:, a:b])[0])


@each_kind
@each_shape
def test_weighted_moments_equal_those_of_repeated_samples(rng, kind, q, c):
    z, x = regression_data(rng, kind, 90, q, c)
    counts, cuts = rng.integers(1, 4, 90), np.array([0, 1, 40, 90])
    m = moments.moment_table(3, q, c)
    moments.summarise_segments(z, x, frozen(counts), cuts[:-1], cuts[1:], m, shape(z, x)[1], 0, 3)
    z, x = (frozen(rows.repeat(counts, axis=1)) for rows in (z, x))
    got, expected = (
        Regressions(own, q, c) for own in (m, table(z, x, offsets_of(counts)[cuts], scratch=0))
    )
    for name in ("n", "mean_z", "mean_x", "xx", "xz"):
        close(getattr(got, name), getattr(expected, name), 1e-5)


@pytest.mark.parametrize("kind", ["noise", "offset", "spiky"])
@pytest.mark.parametrize("c", [1, 2])
@pytest.mark.parametrize("n", [300, windows.LONGEST_SUMMED + 13])
def test_derivative_energies(rng, kind, c, n):
    z, _ = regression_data(rng, kind, n + 5, 0, c)
    grid, cuts = Blocks(np.array([0, 5, n + 5])), np.array([0, 5, 8, 60, 95, 240, n + 5])
    scales, rows = 6, c + (c > 1)
    shares, noise, peaks = (
        np.zeros((2, scales)),
        np.zeros((3, 2, scales, rows)),
        np.zeros((7, scales, rows)),
    )
    work = np.empty((c, n + 1)), np.empty(1024, np.int64), np.empty((3, 1024))
    given = z, grid.octet_means(z), grid.table, cuts, np.array([0, 1, 6]), 0.3
    windows.derivative_energies(*given, *work, shares, noise, peaks)

    z, cuts = z[:, 5:], cuts[1:] - 5
    distances = np.abs(np.arange(n + 1)[:, None] - cuts).min(axis=1)
    assert not shares[0].any()
    for j, m in enumerate(2 ** np.arange(scales)):
        away = np.flatnonzero(distances >= m)
        close(shares[1, j], len(away) / (n - 2 * m + 1) * (len(away) >= 0.3 * n))
        # Interpolated sums are exact only on a straight line, so they are left to the next test.
        if not shares[1, j] or (n > windows.LONGEST_SUMMED and m >= windows.LEAST_INTERPOLATED):
            continue
        energies = np.array([(m * plain.derivative(y, m)) ** 2 for y in z])
        energies = np.vstack([energies, energies.sum(axis=0)])[:rows]
        sampled = energies[:, away[:: max(m // 2, len(away) // windows.NOISE_PLACES, 1)]]
        close(noise[:, 1, j], [(sampled**power).mean(axis=1) for power in (0.5, 1, 2)], 1e-4)
        close(peaks[2:6, j].T, [plain.peaks(own, cuts, m) for own in energies], 1e-4)


def test_a_long_series_has_about_the_same_peaks_as_its_start(rng):
    values = frozen(rng.normal(size=40_000) + 3 * (np.arange(40_000) >= 1003))

    def peaks(n):
        z, grid, out = values[None, :n], Blocks(np.array([0, n])), np.zeros((3, 9, 1))
        given = z, grid.octet_means(z), grid.table, np.array([0, 1003, n]), np.array([0, 2]), 0.3
        work = np.empty((1, n + 1)), np.empty(1024, np.int64), np.empty((3, 1024))
        windows.derivative_energies(*given, *work, np.zeros((1, 9)), np.zeros((3, 1, 9, 1)), out)
        return out[1, :, 0]

    assert_allclose(peaks(40_000), peaks(4000), rtol=0.1)


@pytest.mark.parametrize(("shared", "changing"), [(0, 1), (1, 1), (1, 2)])
def test_restricted_likelihoods(rng, shared, changing):
    kinds, q = noises(), shared + changing
    counts, design_of = np.array([[32, 5, 5, 18, 5], [0, 1, 1, 2, 3]])
    designs, means = rng.normal(size=(4, q, 64)), rng.normal(size=(5, 2, 64))
    df, floors = 2 * counts - 1 - shared, np.array([0, 0, 0, 30.0, 0])
    work = np.zeros((q + 2, 64)), np.empty((q + 1, q + 1, len(kinds.prior)))
    out = np.empty((5, 2, 2, len(kinds.prior)))
    per_site = counts.argsort(), design_of, counts, df, floors
    likelihoods.restricted_likelihoods(designs, means, shared, *per_site, *kinds[1:], *work, out)

    for k, c in np.ndindex(5, 2):
        rows = np.vstack([designs[design_of[k]], means[k, c]])[:, : 2 * counts[k]]
        logs = []
        for spectrum in plain.noises(2 * counts[k])[0]:
            whitened = (fft.dct(rows, norm="ortho")[:, 1:] / np.sqrt(spectrum)).T
            x, y = whitened[:, :-1], whitened[:, -1]
            left = [y - own @ np.linalg.lstsq(own, y)[0] for own in (x[:, :shared], x)]
            squares = np.maximum(np.sum(np.square(left), axis=1), floors[k])
            constant = np.log(spectrum).sum() + np.log((x[:, :shared] ** 2).sum(axis=0)).sum()
            logs.append(-(constant + df[k] * np.log(squares)) / 2)
        logs = np.transpose(logs)
        assert_allclose(out[k, c], np.exp(logs - logs[1].max()), rtol=1e-8)


def test_averaged_ratios(rng):
    given, odds, prior = rng.random((9, 2, 2, 5)) ** 8, rng.random(9), rng.dirichlet(np.ones(5))
    firsts, out = np.array([0, 1, 3, 9]), np.zeros(9)
    likelihoods.averaged_ratios(given, odds, firsts, prior, 4.0, 0.01, np.empty((7, 5)), out)
    either = given[:, :, 0] + odds[:, None, None] * given[:, :, 1]
    for first, stop in pairwise(firsts):
        for k in range(first, stop):
            others = [i for i in range(first, stop) if i != k]
            weights = prior * either[others].prod(axis=0) ** min(4 / max(len(others), 1), 1)
            weights = 0.99 * weights / weights.sum(axis=1, keepdims=True) + 0.01 * prior
            without, with_change = (weights[:, None] * given[k]).sum(axis=2).T
            close(out[k], (with_change / without).max())


@each_kind
def test_window_means_and_scores(rng, kind):
    z, x = regression_data(rng, kind, 500, 2, 2)
    starts, sizes, counts = np.array([[0, 3, 101], [1, 7, 30], [6, 64, 10]])
    means, scores = np.zeros((3, 2, 64)), np.zeros((3, 7, 64))
    octets = Blocks(np.array([0, 500])).octet_means(z)
    sides.window_means(z, octets, 0 * starts, starts, sizes, counts, means)
    fit = frozen(z[0, starts]), frozen(x[:, starts].T), frozen(rng.normal(size=(3, 2)))
    sides.window_scores(z[0], x, starts, sizes, counts, *fit, np.empty(30), scores)
    for k, (start, size, count) in enumerate(zip(starts, sizes, counts, strict=True)):
        own = slice(start, start + size * count)
        expected = [oracles.block_means(y[own] - y[start], size) for y in z]
        close(means[k, :, :count], expected, 1e-6)
        centred = x[:, own] - x[:, start, None]
        residuals = z[0, own] - z[0, start] - fit[2][k] @ centred
        terms = [residuals, *(centred * residuals), *centred**2, *centred]
        close(scores[k, :, :count], [size * oracles.block_means(y, size) for y in terms])


@each_kind
@pytest.mark.parametrize("q", [0, 2])
def test_subtract_regressions(rng, kind, q):
    cuts = offsets_of([3, 0, *LENGTHS])
    (z,), x = regression_data(rng, kind, cuts[-1], q, 1)
    count, out = len(cuts) - 1, np.empty(cuts[-1])
    levels, (centres, slopes) = rng.normal(size=count), rng.normal(size=(2, count, q))
    fit = map(frozen, (levels, centres, slopes))
    in_parts(partial(residuals.subtract_regressions, z, x, cuts, *fit, out), len(z))
    k = np.arange(count).repeat(np.diff(cuts))
    close(out, z - levels[k] - (slopes[k] * (x.T - centres[k])).sum(axis=1))


def test_subtract_cycle(rng):
    values, cycle = draw(rng, "noise", 100), draw(rng, "noise", 7)
    bins, out = rng.integers(0, 7, 100), np.empty(100)
    in_parts(partial(residuals.subtract_cycle, values, cycle, bins, out), 100)
    assert_array_equal(out, values - cycle[bins])


@each_kind
def test_even_steps(rng, kind):
    offsets = offsets_of(LENGTHS)
    y, w = draw(rng, kind, offsets[-1]), frozen(rng.lognormal(0, 2, offsets[-1]))
    out = np.empty(len(y))
    weights.even_steps(y, w, offsets, out)
    for a, b in pairwise(offsets):
        spreads = np.sqrt((1 / w[a : b - 1] + 1 / w[a + 1 : b]) / 2)
        close(out[a:b], np.append(0, (np.diff(y[a:b]) / spreads).cumsum()))


@each_kind
def test_cells_are_even_parts_of_repeated_samples(rng, kind):
    cuts, counts = np.array([0, 1, 4, 40, 100]), [1, 7, 5, 60]
    y, w = draw(rng, kind, 100), rng.integers(1, 9, 100)
    totals, out = 1.0 * np.add.reduceat(w, cuts[:-1]), np.empty(sum(counts))
    weights.cell_means(y, frozen(w), cuts, totals, offsets_of(counts), out)
    expected = [
        y[a:b].repeat(w[a:b] * count).reshape(count, -1).mean(axis=1)
        for (a, b), count in zip(pairwise(cuts), counts, strict=True)
    ]
    close(out, np.concatenate(expected))


@each_kind
@pytest.mark.parametrize("c", [1, 3])
def test_mark_jumps(rng, kind, c):
    offsets, limits = offsets_of(LENGTHS), rng.uniform(1, 9, len(LENGTHS))
    z, _ = regression_data(rng, kind, offsets[-1], 0, c)
    marks, expected = np.zeros((2, offsets[-1]), bool)
    in_parts(partial(spikes.mark_jumps, z, offsets, limits, 0.5001, marks), len(marks))
    for (a, b), limit in zip(pairwise(offsets), limits, strict=True):
        steps, bends = ((np.diff(z[:, a:b], order) ** 2).sum(axis=0) for order in (1, 2))
        expected[a + 2 : b] = (steps[1:] > limit) & (bends > 0.5001**2 * steps[1:])
    assert_array_equal(marks, expected)


@each_kind
def test_raise_short_variances(rng, kind):
    cuts = offsets_of(LENGTHS)
    z, x = regression_data(rng, kind, cuts[-1], 0, 2)
    m = table(z, x, cuts, np.ones(cuts[-1]))
    moments.raise_short_variances(z, cuts, m)
    for got, (a, b) in zip(m[:, moments.LOCAL_VARIANCE], pairwise(cuts), strict=False):
        close(got, max(z[:, a:b].var(axis=1, ddof=1).mean(), 1) if 3 <= b - a <= 15 else 1)


def test_a_collinear_regressor_has_no_coefficient(rng):
    y, u, v = rng.normal(size=(3, 50))
    x = np.array([u, np.full(50, 0.1), 0.3 * u + 7, v])
    fit = Regressions.of(y, x, np.array([0, 50]))
    assert fit.known[0].tolist() == [True, False, False, True]
    close(fit.slopes[0], oracles.regression(y[None], x)[0])


@each_kind
@each_shape
def test_neighbour_gains(rng, kind, q, c):
    cuts = offsets_of([1, *LENGTHS])
    z, x = regression_data(rng, kind, cuts[-1], q, c)
    noise, rows = rng.uniform(0.1, 9, cuts[-1]), np.arange(1, len(cuts) - 1)
    kurtosis, out = rng.choice([0.0, 6.0], len(rows)), np.empty((3, len(rows)))
    moments.neighbour_gains(table(z, x, cuts, noise), rows, kurtosis, *shape(z, x), out)
    close(out[0], [oracles.gain(z, x, *cuts[k - 1 : k + 2]) for k in rows], 1e-6)
    close(out[1], [oracles.welch(noise, *cuts[k - 1 : k + 2], kurtosis[k - 1]) for k in rows])
    close(out[2], [oracles.welch(noise, *cuts[k - 1 : k + 2], 0) for k in rows])


@pytest.mark.parametrize("kind", ["noise", "flat", "offset"])
@each_shape
def test_merge_upwards(rng, kind, q, c):
    offsets, ceilings = offsets_of([1, 5, 120, 2, 90]), np.array([9, 1e300, 1e300, 3, 6])
    z, x = regression_data(rng, kind, offsets[-1], q, c)
    noise, frame = np.exp(rng.normal(size=22)).repeat(10), np.union1d(offsets, [60])
    cuts, kurtosis, least = with_cuts(rng, frame, 40), rng.random(5), np.array([1, 2, 6, 1, 3])
    out = np.full((3, len(cuts)), [[np.inf], [np.inf], [-1]])
    given = table(z, x, cuts, noise), cuts.searchsorted(offsets), np.isin(cuts, frame), *shape(z, x)
    links = np.arange(len(cuts)) + np.array([[-1], [1], [0], [0]])
    partition.merge_upwards(*given, ceilings, kurtosis, least, links, out)
    strengths, variances, _ = out
    assert np.isinf(strengths[np.isin(cuts, frame)]).all()
    for s, (a, b) in enumerate(pairwise(offsets)):
        own = cuts[(cuts >= a) & (cuts <= b)]
        expected = oracles.merge_upwards(
            z, x, noise, own, frame, 2**0.5, ceilings[s], kurtosis[s], least[s]
        )
        for got, at_cuts in zip((strengths, variances), expected, strict=True):
            close(got[cuts.searchsorted(list(at_cuts))], list(at_cuts.values()))


@pytest.mark.parametrize("kind", ["noise", "ties", "flat"])
@each_shape
def test_best_partition(rng, kind, q, c):
    frame = offsets_of([3, 90, 1, 60])
    z, x = regression_data(rng, kind, frame[-1], q, c)
    cuts = with_cuts(rng, frame, 28)
    fixed, count = np.isin(cuts, frame), len(cuts)
    squares = np.full((count, count), np.inf)
    for i, j in combinations(range(count), 2):
        if not fixed[i + 1 : j].any():
            squares[i, j] = oracles.rss(z, x, cuts[i], cuts[j])
    for least, beam in [(1, 32), (4, 32), (15, 32), (70, 32), (1, 2), (15, 2)]:
        penalties, chosen = rng.uniform(-1, 8, count) * ~fixed, np.zeros(count, bool)
        latest = cuts.searchsorted(cuts - least, "right") - 1
        work = np.empty((2, beam), np.int64), np.empty(beam), np.zeros(count, np.int64)
        m = table(z, x, cuts, scratch=beam + 1)
        partition.best_partition(m, fixed, penalties, latest, *shape(z, x), *work, chosen)
        allowed = (cuts - cuts[:, None] >= least) | (fixed & fixed[:, None])
        costs, path = np.where(allowed, squares + penalties, np.inf), np.flatnonzero(chosen)
        total = costs[path[:-1], path[1:]].sum()
        assert chosen[fixed].all()
        assert np.isfinite(total)
        if beam >= count - 4:  # a narrow beam keeps the rules, but may miss the minimum
            close(total, oracles.least_totals(costs)[-1])


def relocated(z, x, cuts, least, clock=NO_CLOCK, span=0.0, penalty=0.0, noise=(1, 1), bounds=None):
    """Of one series, all of whose inner cuts move."""
    (q, c), cuts, places = (len(x), len(z)), np.array(cuts), locate.PLACES
    moving = [(k, least, min(cuts[k + 1], cuts[-1] - 1), 0) for k in range(1, len(cuts) - 1)]
    locate.relocate(
        z,
        Blocks(cuts[[0, -1]]).octet_means(z),
        x if q else None,
        None,
        clock if len(clock) else None,
        cuts,
        np.array(moving),
        span,
        penalty,
        np.array([noise] * len(moving), float),
        moments.moment_table(2 * places + 6, q, c) if q > 1 else None,
        np.empty(places + 2, np.int64),
        np.empty((3 + 4 * c, places + 2)),
        np.empty((0, 2), np.int64) if bounds is None else bounds,
    )
    return cuts


@pytest.mark.parametrize("kind", ["noise", "ties", "flat", "offset"])
@each_shape
def test_relocate_moves_each_cut_to_its_best_place(rng, kind, q, c):
    z, x = regression_data(rng, kind, 60, q, c)
    for least, clock, span in [
        (1, NO_CLOCK, 0.0),
        (2, stamps(rng, 60), 0.0),
        (3, stamps(rng, 60), 9.0),
        (40, NO_CLOCK, 0.0),
    ]:
        before = [0, 14, 30, 45, 60]
        after = relocated(z, x, before, least, clock, span)
        for k in (1, 2, 3):
            a, b = after[k - 1], before[k + 1]
            gains = {
                at: oracles.gain(z, x, a, at, b)
                for at in range(a + 1, b)
                if oracles.fits(clock[a:], 60 - a, least, span, 0, at - a)
                and oracles.fits(clock, 60, least, span, at, b)
            }
            if gains:
                close(gains[after[k]], max(gains.values()), 1e-6)
            else:
                assert after[k] == before[k]


@each_shape
@pytest.mark.parametrize("n", [67, 300, 5000])
def test_relocate_narrows_a_wide_range_to_a_clear_change(rng, q, c, n):
    for at in (9, n // 3, n - 9):
        z = frozen(rng.normal(size=(c, n)) + 30 * (np.arange(n) >= at))
        assert relocated(z, frozen(rng.normal(size=(q, n))), [0, n // 2, n], 1)[1] == at
        design, repeated = frozen(rng.normal(size=(q, n))), frozen((np.arange(n) - at) // 3)
        assert relocated(z, design, [0, n // 2, n], 1, repeated, 1.0)[1] == at


@pytest.mark.parametrize("c", [1, 2])
@pytest.mark.parametrize("penalty", [1e-8, 4.0, 1e200])
def test_relocate_joins_lines_unless_a_jump_pays(rng, c, penalty):
    for slope in (0, 0, 0, 1, 1e4):
        x = frozen(rng.integers(1, 4, (1, 30)).cumsum(axis=1) + 2.0**30)
        z = frozen(rng.normal(size=(c, 30)) + 0.2 * np.abs(x - x[0, 12]) + slope * (x - x[0, 0]))
        gains = [
            max(oracles.hinge_gain(z, x, 0, at, 30), oracles.gain(z, x, 0, at, 30) - 2 * penalty)
            for at in range(3, 28)
        ]
        got = relocated(z, x, [0, 15, 30], 3, penalty=penalty, noise=(2, 1))[1]
        assert got == 3 + np.argmax(gains)


@each_shape
def test_relocate_summarises_the_likelihood(rng, q, c):
    for noise in [(1, 1), (1, 4), (4, 1), (9, 9)]:
        z = frozen(rng.normal(size=(c, 40)) + 1.2 * (np.arange(40) >= 17))
        x, bounds = frozen(rng.normal(size=(q, 40))), np.zeros((3, 2), np.int64)
        at = relocated(z, x, [0, 20, 40], 5, noise=noise, bounds=bounds)[1]
        gains = np.array([oracles.gain(z, x, 0, k, 40) for k in range(5, 36)])
        expected = np.add(oracles.likelihood_summary(gains, *noise), 5)
        assert_array_equal([bounds[1, 0], at, bounds[1, 1]], expected)


def test_search_runs(rng):
    offsets = offsets_of([0, *LENGTHS])
    clock = frozen(np.concatenate([stamps(rng, n) for n in LENGTHS]))
    starts, stops = offsets[:-1].repeat(20), offsets[1:].repeat(20)
    times = 2.0**30 + rng.integers(-2, 4 * (stops - starts) + 2) / 2
    out = np.empty(len(times), np.int64)
    room.search_runs(clock, starts, stops, times, out)
    runs = zip(starts, stops, times, strict=True)
    assert out.tolist() == [a + (clock[a:b] <= time).sum() for a, b, time in runs]


@pytest.mark.parametrize("span", [None, 0.0, 1.0, 7.0])
def test_pack(rng, span):
    offsets, least = offsets_of(LENGTHS), rng.integers(1, 5, len(LENGTHS) + 2)
    cuts = np.union1d(offsets, offsets[-2] - [50, 120])  # two pauses
    clock = NO_CLOCK if span is None else frozen(np.concatenate([stamps(rng, n) for n in LENGTHS]))
    out, spans = np.zeros(cuts[-1], bool), np.full(len(least), span or 0.0)
    room.pack(clock, cuts, np.isin(cuts[1:], offsets), least, spans, out)
    for k, (a, b) in enumerate(pairwise(cuts)):
        n = offsets[offsets >= b][0] - a
        expected = oracles.pack(clock[a:], 0, b - a, n, least[k], spans[k])
        assert np.flatnonzero(out[a:b]).tolist() == expected


@pytest.mark.parametrize("kind", ["noise", "flat", "offset"])
@each_shape
def test_allan_variances(rng, kind, q, c):
    offsets, sizes = offsets_of([1, 3, 70, 131, 9]), [1, 1, 1, 4, 2]
    z, x = regression_data(rng, kind, offsets[-1], q, c)
    noise, frame = rng.uniform(0.5, 2, offsets[-1]), np.union1d(offsets, [30])
    cuts, rows = with_cuts(rng, frame, 12), np.vstack([z, x, noise])
    strengths = np.where(np.isin(cuts, frame), np.inf, rng.integers(1, 5, len(cuts)))
    parts = [
        np.array([oracles.block_means(y[a:b], size) for y in rows])
        for (a, b), size in zip(pairwise(offsets), sizes, strict=True)
    ]
    ends, firsts = cuts.searchsorted(offsets), offsets_of([part.shape[1] for part in parts])
    rungs = np.column_stack([ends[:-1], ends[1:], firsts[:-1], [0, 0, 0, 2, 1]]).repeat(3, axis=0)
    penalties, kurtosis = np.tile([0.5, 2, 9], 5), rng.random(15)
    sums, summary, work = np.zeros((15, 4, 7)), np.zeros((3, 15)), np.empty((c + 2, 106))
    given = (
        np.hstack(parts),
        table(z, x, cuts, noise, 3),
        cuts,
        strengths,
        rungs,
        penalties,
        kurtosis,
    )
    in_parts(partial(allan.allan_variances, *given, *shape(z, x), work, sums, summary), 15)
    for r, (first, last, _, octave) in enumerate(rungs):
        own = cuts[first : last + 1][strengths[first : last + 1] > penalties[r]]
        a, b = own[0], own[-1]
        expected = oracles.allan_sums(z[:, a:b], x[:, a:b], noise[a:b], own - a, 2**octave, 7)
        close(sums[r], expected, 1e-5)
        expected = np.zeros(3)
        for (a, at), (_, b) in pairwise(pairwise(own)):
            if at not in frame:
                gain = oracles.gain(z, x, a, at, b) / oracles.welch(noise, a, at, b, kurtosis[r])
                expected += 1, 1 / max(gain, penalties[r]), np.log((at - a) * (b - at)) / 2
        close(summary[:, r], expected, 1e-5)


def test_fit_noise(rng):
    rows, scales = 27, 8
    level = np.arange(scales)
    df = rng.uniform(100, 900, (rows, 1)) / 2**level * (level < np.arange(rows)[:, None] % 9)
    growth = rng.choice([1.0, 1.3, 2.0, 4.0], (rows, 1)) ** level
    variances = growth * rng.chisquare(df + 1) / (df + 1)
    variances[::4] /= 5.0**level
    penalties, fitted = rng.choice([4, 12, 1e300], rows), rng.choice([0.0, 1, 40], rows)
    independent, sums = rng.uniform(0.4, 1, rows), np.zeros((rows, 4, scales))
    sums[:, allan.PAIRS], sums[:, allan.DF], sums[:, allan.ENERGY] = 7, df, variances * 7 * 3
    curves, work = np.zeros((2, rows, scales)), (np.empty((4, scales)), np.empty((scales * 17, 5)))
    curve.fit_noise(sums, fitted, 3, independent, penalties, SHAPES, *work, curves)
    for r in range(rows):
        floored, own = oracles.floored(variances[r], df[r], fitted[r]), df[r] * 3 * independent[r]
        close(curves[:, r], oracles.fit_noise(floored, own, 1 / SHAPES[1], (4, penalties[r])))


def test_read_curves(rng):
    curves, octaves, last = rng.normal(size=(2, 6, 6)), rng.integers(0, 3, 6), np.arange(6)
    lengths = np.append(2.0 ** np.arange(-1, 9).repeat(6), 2 ** rng.uniform(-1, 9, 60))
    rows, out = np.tile(np.arange(6), 20), np.empty((3, 120))
    curve.read_curves(curves, octaves, last, rows, lengths, out)
    for r, length, got in zip(rows, lengths, out.T, strict=True):
        scales, own = octaves[r] + np.arange(last[r] + 1), curves[:, r, : last[r] + 1]
        log, doubt = (np.interp(np.log2(length), scales, values) for values in own)
        peak = own[0, :-1][2.0 ** scales[:-1] >= length].max(initial=log)
        close(got, [np.exp(log), doubt, np.exp(peak - log)])


def test_marginal_variances(rng):
    curves, octaves, last = rng.normal(size=(2, 60, 6)), rng.integers(0, 4, 60), np.arange(60) % 6
    lengths, out = 2 ** rng.uniform(-1, 9, 60), np.empty(60)
    curve.marginal_variances(curves, octaves, last, lengths, out)
    for r, got in enumerate(out):
        own = np.exp(curves[0, r, : last[r] + 1])
        close(got, oracles.marginal_variance(own, octaves[r], lengths[r]))


@each_kind
@pytest.mark.parametrize("trimmed", [False, True])
def test_phase_means(rng, kind, trimmed):
    counts = [0, 1, 2, 3, 4, 0, 5, 40]
    bins = rng.permutation(np.arange(len(counts)).repeat(counts))
    values, out = draw(rng, kind, len(bins)).copy(), np.zeros((4, len(counts)))
    values[np.flatnonzero(bins == 7)[0]] = 1e30
    cycles.phase_means(values, bins, trimmed, out)
    close(out[0], [oracles.phase_mean(values[bins == b], trimmed) for b in range(8)], 1e-13)
    assert_array_equal(out[1], counts)


@each_kind
@pytest.mark.parametrize(("n", "window"), [(2, 2), (41, 2), (40, 7), (41, 7), (42, 7), (33, 32)])
def test_window_estimates(rng, kind, n, window):
    y, t, out = draw(rng, kind, n), stamps(rng, n), np.empty(n - window + 1)
    expected = [
        oracles.window_estimates(y[i : i + window], t[i : i + window]) for i in range(len(out))
    ]
    kinds = published.MEAN, published.VARIANCE, published.SLOPE, published.TIME_SPREAD
    for what, times, own in zip(kinds, (y, y, t, t), np.transpose(expected), strict=True):
        published.window_estimates(y, times, what, window, np.empty((4, window)), out)
        close(out, own, 1e-11)


@each_kind
@pytest.mark.parametrize("window", [1, 2, 9, 300])
def test_take_peaks(rng, kind, window):
    y = np.abs(draw(rng, kind, 200))
    for heights in (y, y * (rng.random(200) < 0.3), np.sort(y), np.sort(y)[::-1], y[:1], 0 * y):
        n = len(heights)
        path, taken = np.empty(2 * (n // window) + 3, np.int64), np.zeros(n, bool)
        places = np.flatnonzero(heights)
        published.take_peaks(places, heights[places], window, path, taken)
        assert places[taken[: len(places)]].tolist() == naive.candidates(heights, window, 0)


def check_layers(cost, costs, penalty, clock=NO_CLOCK, least=1, span=0.0, floor=0.0):
    """Every prefix's minimum and its last start: with a penalty, then with 1, 2 and 3 segments."""
    n = len(cost.values)
    problem = Problem(cost, clock, least, span, floor, np.zeros(1, np.int64))
    if len(clock) or least > 1:
        costs = costs.copy()
        for a, b in combinations(range(n + 1), 2):
            if not oracles.fits(clock, n, least, span, a, b):
                costs[a, b] = np.inf

    def check(opening, best, previous, penalty, expected):
        close(best[1:], expected[1:], 1e-6)
        ends = np.flatnonzero(np.isfinite(best[1:])) + 1
        close(opening[previous[ends]] + costs[previous[ends], ends] + penalty, best[ends], 1e-6)

    opening = np.append(0, np.full(n, np.inf))
    best = opening.copy()
    check(
        best,
        best,
        problem.layer(penalty, best, best),
        penalty,
        oracles.least_totals(costs + penalty),
    )
    for _ in range(3):
        best = np.full(n + 1, np.inf)
        previous = problem.layer(0.0, opening, best)
        check(opening, best, previous, 0.0, (opening[:, None] + costs).min(axis=0))
        opening = best


each_rule = pytest.mark.parametrize(("least", "span"), [(1, None), (5, None), (2, 0.0), (3, 20.0)])


def rules(rng, n, least, span):
    return NO_CLOCK if span is None else stamps(rng, n), least, span or 0.0


def plain_cost(y, design=(), logarithmic=False, centred=False):
    return Cost(frozen(y), frozen(np.reshape(design, (len(design), len(y)))), logarithmic, centred)


@each_kind
@each_rule
def test_solve_means(rng, kind, least, span):
    for n in (1, 2, 7, 120):
        y = draw(rng, kind, n)
        check_layers(plain_cost(y), oracles.mean_costs(y), 4.0, *rules(rng, n, least, span))


@pytest.mark.parametrize("penalty", [8.0, 14.0, 60.0])
@pytest.mark.parametrize("kind", ["noise", "ties", "flat", "trend"])
def test_solve_means_across_quiet_stretches(rng, kind, penalty):
    t = np.arange(1290)
    y = rng.normal(size=len(t)) * (kind != "flat") + 0.4 * (t >= 400) + 2 * (t >= 1020)
    y = y.round() if kind == "ties" else y + t / 500 * (kind == "trend")
    check_layers(plain_cost(y), oracles.mean_costs(y), penalty)


@each_kind
@each_rule
def test_solve_any_for_lines(rng, kind, least, span):
    for n in (1, 3, 32, 140):
        y, (clock, *limits) = draw(rng, kind, n), rules(rng, n, least, span)
        t = clock if len(clock) else np.arange(float(n))
        check_layers(plain_cost(y, [t]), oracles.line_costs(y, t), 6.0, clock, *limits)


@pytest.mark.parametrize("kind", ["noise", "ties"])
def test_solve_any_for_several_regressors(rng, kind):
    (z, x), costs = regression_data(rng, kind, 68, 2, 1), np.full((69, 69), np.inf)
    for a, b in combinations(range(69), 2):
        costs[a, b] = oracles.rss(z, x, a, b)
    for least in (1, 6):
        check_layers(plain_cost(z[0], x), costs, 5.0, least=least)


@pytest.mark.parametrize("kind", ["noise", "ties", "flat", "spiky"])
@pytest.mark.parametrize("centred", [False, True])
@each_rule
def test_solve_any_for_variances(rng, kind, centred, least, span):
    n, floor = 110, 0.05
    y, costs = draw(rng, kind, n), np.full((n + 1, n + 1), np.inf)
    a, b = np.triu_indices(n + 1, 1)
    squares = np.append(0, (y**2).cumsum())
    left = squares[b] - squares[a] if centred else oracles.mean_costs(y)[a, b]
    costs[a, b] = (b - a) * np.log(left / (b - a) + floor)
    check_layers(plain_cost(y, (), True, centred), costs, 8.0, *rules(rng, n, least, span), floor)
