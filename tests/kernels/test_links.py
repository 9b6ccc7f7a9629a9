"""The kernels of the shape model, each against a slow restatement of its formula."""

from itertools import combinations, pairwise, product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fdpv_accessor.kernels import links
from fdpv_accessor.kernels.jit import frozen
from fdpv_accessor.kernels.links import POINTS


def described(values, start, width, standardised):
    """For a start in whole quarters of a sample."""
    quarters = np.repeat(values / 4, 4)[int(4 * start) :][: 4 * width]
    parts = quarters.reshape(POINTS, -1).sum(axis=1)
    if not standardised:
        return np.diff(parts, prepend=parts[0])
    centred = parts - parts.mean()
    return centred / np.sqrt(1 + centred @ centred)


def excess(centres, targets, edges, band):
    blocks, count = np.digitize(centres, edges[1:-1]), len(edges) - 1
    far = np.abs(np.subtract.outer(range(count), range(count))) > band
    counts = np.zeros((count, count))
    for panel in targets:
        np.add.at(counts, (blocks, blocks[panel]), 1)
    counts *= far
    sent, received = counts.sum(axis=1), counts.sum(axis=0)
    expected = far * received
    for _ in range(links.FITTING_ROUNDS):
        expected *= (sent / expected.sum(axis=1))[:, None]
        expected *= received / expected.sum(axis=0)
    residuals = (counts - expected) / np.sqrt(received + links.PRIOR_SHARE * received.mean())
    return residuals + residuals.T


def chequer_noise(matrix, band, square):
    board = np.kron([[1, -1], [-1, 1]], np.ones((square, square)))
    count, side, hop = len(matrix), 2 * square, max(square // 2, 1)
    sizes = [
        abs((board * matrix[top : top + side, left : left + side]).sum())
        for top in range(0, count, hop)
        for left in range(top + side + band, count - side + 1, hop)
    ]
    return np.sqrt(np.pi / 2) * np.mean(sizes) / side if sizes else 0


def best_partition(similarity, penalty, least):
    def score(cuts):
        return sum(similarity[a:b, a:b].sum() / (b - a) - penalty for a, b in pairwise(cuts))

    count = len(similarity)
    every = ([0, *cuts, count] for k in range(count) for cuts in combinations(range(1, count), k))
    return max((cuts for cuts in every if np.diff(cuts).min() >= least), key=score)


def symmetric(rng, count):
    matrix = rng.normal(size=(count, count)).astype(np.float32)
    return matrix + matrix.T


@pytest.mark.parametrize("standardised", [True, False])
@pytest.mark.parametrize("width", [8, 32])
def test_describe_windows(rng, width, standardised):
    values = rng.integers(-1000, 1000, (3, 100)).astype(float)
    values[2, 20:80] = 7
    sums = frozen(np.pad(values.cumsum(axis=1), [(0, 0), (1, 0)]))
    channels, starts = np.array([0, 2]), np.array([0, 3.25, 30.5, 99.75 - width])
    out = np.empty((2, len(starts), POINTS), np.float32)
    links.describe_windows(sums, channels, starts, width, standardised, out)
    wanted = [[described(values[c], s, width, standardised) for s in starts] for c in channels]
    assert_allclose(out, wanted, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("levels", [2, 9], ids=["ties", "few ties"])
def test_nearest_landmarks(rng, channels, levels):
    panels, size, count, width = 2, 16, 30, 40
    points = rng.integers(levels, size=(channels, count, POINTS)).astype(np.float32)
    marks = rng.integers(levels, size=(channels, panels * size, POINTS)).astype(np.float32)
    starts = np.sort(rng.integers(300, size=count)).astype(float)
    places = np.sort(rng.integers(300, size=(panels, size))).astype(float)
    salts, out = rng.integers(size, size=count), np.empty((panels, count), np.int64)
    links.nearest_landmarks(points, starts, marks, places, width, salts, out)
    for panel, i in product(range(panels), range(count)):
        nearest = min(
            (((marks[:, panel * size + j] - points[:, i]) ** 2).sum(), j ^ salts[i], j)
            for j in range(size)
            if abs(places[panel, j] - starts[i]) >= width
        )
        assert out[panel, i] == nearest[-1]


@pytest.mark.parametrize("band", [0, 1, 3])
def test_excess_links(rng, band):
    centres, edges = np.sort(rng.uniform(0, 100, 400)), np.linspace(0, 100, 13)
    targets, out = rng.integers(400, size=(4, 400)), np.empty((12, 12), np.float32)
    links.excess_links(centres, targets, edges, band, out)
    assert_allclose(out, excess(centres, targets, edges, band), atol=1e-5)


@pytest.mark.parametrize(("band", "square"), [(0, 1), (1, 2), (3, 4), (9, 4)])
def test_chequer_noise(rng, band, square):
    matrix = symmetric(rng, 24)
    found = links.chequer_noise(matrix, band, square)
    assert found == pytest.approx(chequer_noise(matrix, band, square), rel=1e-5)


@pytest.mark.parametrize(("penalty", "least"), [(0.0, 1), (0.5, 2), (0.0, 3), (50.0, 1)])
def test_best_blocks(rng, penalty, least):
    similarity, previous = symmetric(rng, 10), np.zeros(11, np.int64)
    links.best_blocks(similarity, penalty, least, previous)
    wanted = best_partition(similarity, penalty, least)
    assert_array_equal(previous[wanted[1:]], wanted[:-1])
