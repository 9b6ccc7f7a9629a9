"""The monitor's kernels against their naive twins."""

import monitor_oracles as oracles
import numpy as np
import pytest
from scipy import stats

from fdpv_accessor.kernels.allan import ENERGY, PAIRS
from fdpv_accessor.kernels.stream import ALARM, read_row
from fdpv_accessor.kernels.stream_limits import adjusted_p, critical_square
from fdpv_accessor.kernels.stream_state import POSITION, REFERENCES, STARTS, WINDOWS
from fdpv_accessor.monitor import limits
from fdpv_accessor.monitor.bank import Bank

P1 = 0.05


def fixed_bank(sigmas=np.inf):
    """One stream that is never refitted. Its tests have the limits of white noise."""
    bank = Bank.empty(P1, "mean", "both")
    bank.add(np.zeros(1))
    bank.streams["due"] = 10**9
    for j, octave in enumerate(bank.octaves[0, 0]):
        octave["references"] = REFERENCES
        octave["limits"] = sigmas**2 * np.add.outer(1 / np.array(WINDOWS), 1 / np.array(REFERENCES))
        octave["limits"] /= 2**j
        octave["df"], octave["tries"], octave["most_energy"] = 30, 100, 3
    return bank


def read_until_alarm(bank, x):
    for n, value in enumerate(x, 1):
        if read_row(bank.streams, bank.octaves, value, POSITION, P1) & ALARM:
            return n
    return None


def bounded_noise(rng, n):
    """It has no step that could be a spike."""
    return rng.uniform(-1, 1, n)


@pytest.mark.parametrize(("seed", "size"), [(0, 0.3), (1, -0.5), (2, 0.8), (3, -1.0)])
def test_the_first_alarm_and_its_place(seed, size):
    x = bounded_noise(np.random.default_rng(seed), 1500) + size * (np.arange(1500) >= 700)
    bank = fixed_bank(sigmas=4.5)
    blocks = 2 ** np.arange(bank.octaves.shape[2])

    def tests(n):
        for block in blocks[n % blocks == 0]:
            for window in WINDOWS:
                if fitting := [r for r in REFERENCES if (window + r) * block <= n]:
                    sides = window * block, max(fitting) * block
                    yield *sides, 4.5**2 * (1 / sides[0] + 1 / sides[1])

    n, first = oracles.first_alarm(x, tests)
    assert read_until_alarm(bank, x) == n
    stream = bank.streams[0]
    start = stream["start_row"]
    assert stream["level"] == pytest.approx(x[start:n].mean())
    assert stream["change"] == pytest.approx(x[start:n].mean() - x[first:start].mean())
    edges = [n - k * block for block in blocks[n % blocks == 0] for k in range(1, STARTS)]
    assert start == oracles.best_split(x[:n], first, [edge for edge in edges if edge > first])


def test_the_allan_sums(rng):
    x, bank = bounded_noise(rng, 900), fixed_bank()
    assert read_until_alarm(bank, x) is None
    for j, allan in enumerate(bank.octaves["allan"][0, 0]):
        energy, pairs = oracles.allan_energy(x, 2**j, most=3)
        assert allan[PAIRS] == pairs
        assert allan[ENERGY] / pairs == pytest.approx(energy)


def test_the_peaks(rng):
    x, bank = bounded_noise(rng, 900), fixed_bank()
    read_until_alarm(bank, x)
    assert bank.streams["peaks"][0] == pytest.approx(oracles.peaks(x))


@pytest.mark.parametrize("burst", [1, 2, 3])
def test_a_spike_gives_way_to_its_median(burst, rng):
    x, bank = bounded_noise(rng, 200), fixed_bank()
    x[100 : 100 + burst] = 50
    clean = x.copy()
    clean[100 : 100 + burst] = [np.median(x[k - 3 : k + 4]) for k in range(100, 100 + burst)]
    read_until_alarm(bank, x)
    assert bank.streams["n_spikes"] == burst
    total = bank.octaves["sums"][0, 0, 0, 200 % 64]
    assert total == pytest.approx((clean - clean[0]).sum())


@pytest.mark.parametrize("phi", [0, 0.5, 0.9])
@pytest.mark.parametrize("block", [1, 8])
def test_the_variance_of_each_test(phi, block):
    sizes = block * 2 ** np.arange(limits.SPAN)
    curve = np.array([m / 2 * oracles.contrast_variance(phi, m, m) for m in sizes])
    exact = [
        [oracles.contrast_variance(phi, w * block, r * block) for r in REFERENCES] for w in WINDOWS
    ]
    assert limits.WEIGHTS @ curve / block == pytest.approx(np.array(exact), rel=0.1)


def test_the_models_with_a_drift():
    sizes = 2 ** np.arange(8)
    for memory, shape in zip(limits.DRIFT_MEMORIES, limits.PRIOR_SHAPES[0, -2:], strict=True):
        phi = np.exp(-1 / memory)
        curve = np.array([1 + m / 2 * oracles.contrast_variance(phi, m, m) for m in sizes])
        assert np.exp(shape[:8]) == pytest.approx(curve / curve[0])


@pytest.mark.parametrize("df", [12, 100, 10_000])
def test_the_limit_bounds_students_tail(df):
    assert 1e-5 / 20 < 2 * stats.t.sf(critical_square(1e-5, df) ** 0.5, df) < 1e-5
    assert adjusted_p(P1, 1.0, 300.0, df) == pytest.approx(P1)
    assert adjusted_p(P1, 1.5, 300.0, df) < P1
