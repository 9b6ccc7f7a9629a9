"""The package against the plain statement of its method."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import plain
from signals import NOISES, changes, white


def z_scores(p):
    return norm.isf(np.asarray(p, float) / 2)


def steps(rng, noise, size):
    lengths = rng.integers(60, 200, rng.integers(2, 7))
    levels = size * rng.uniform(1, 2, len(lengths)) * (np.arange(len(lengths)) % 2)
    return levels.repeat(lengths) + NOISES[noise](rng, lengths.sum())


@pytest.mark.parametrize(("noise", "size"), [("white", 2), ("white", 6), ("ar0.5", 4)])
@pytest.mark.parametrize("seed", range(5))
def test_steps_get_the_same_boundaries_and_p_values(noise, size, seed):
    y = steps(np.random.default_rng(seed), noise, size)
    table = pd.Series(y).fdpv.segment()
    boundaries, _, p_adjusted = plain.segment(y)
    assert changes(table) == pytest.approx(np.compress(p_adjusted < 0.05, boundaries), abs=2)
    sure = np.full(len(table) - 1, plain.SURE_MARGIN)
    p_value, p_adjusted = plain.p_values(y, [*table["start_pos"], len(y)], sure)
    for name, p in (("p_value", p_value), ("p_adjusted", p_adjusted)):
        np.testing.assert_allclose(z_scores(table[name][1:]), z_scores(p), rtol=0.05)


@pytest.mark.parametrize("noise", ["white", "ar0.5"])
def test_noise_gets_no_boundary_from_either(noise, rng):
    for _ in range(5):
        y = NOISES[noise](rng, 400)
        assert changes(pd.Series(y).fdpv.segment()) == plain.segment(y)[0] == []


@pytest.mark.parametrize("seed", range(5))
def test_the_boundaries_of_a_walk_get_the_same_p_values(seed):
    rng = np.random.default_rng(seed)
    y = white(rng, 500).cumsum() + 12 * (np.arange(500) >= 200)
    table = pd.Series(y).fdpv.segment()
    p_value, _ = plain.p_values(y, [*table["start_pos"], len(y)], np.zeros(len(table) - 1))
    np.testing.assert_allclose(
        z_scores(table["p_value"][1:]), z_scores(p_value), rtol=0.1, atol=0.3
    )
