"""The numbers that the models fit to each segment, and the plots that show them."""

import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from statsmodels.regression.linear_model import OLS

from signals import ar, example, white


def test_the_classical_slope_test_is_that_of_ols(rng):
    time = rng.uniform(0.5, 2, 80).cumsum()
    series = pd.Series(0.02 * time + white(rng, 80), time)
    table = series.fdpv.segment(model="slope", noise="iid", at=[time[30]])
    for p_value, part in zip(table["slope_p_value"], np.split(np.arange(80), [30]), strict=True):
        fit = OLS(series.to_numpy()[part], np.vander(time[part], 2)).fit()
        assert_allclose(p_value, fit.pvalues[0])


@pytest.mark.parametrize("noise", [white, ar(0.5), ar(0.9)])
def test_a_flat_line_seldom_has_a_slope(noise, rng):
    frame = pd.DataFrame(np.column_stack([noise(rng, 1000) for _ in range(400)]))
    table = frame.fdpv.segment(model="slope", n_changes=0)
    assert 0.01 < (table["slope_p_value"] < 0.05).mean() < 0.09


def test_each_segment_has_its_own_slope_test(rng):
    series = pd.Series(0.05 * (np.arange(600) - 300).clip(0) + ar(0.5)(rng, 600))
    flat, rising = series.fdpv.segment(model="slope", at=[300])["slope_p_value"]
    assert flat > 0.01 > 1e-6 > rising


def test_a_knot_is_the_least_squares_one():
    x = np.repeat(np.linspace(0, 1, 18), 5)

    def squares(y, knot):
        return np.linalg.lstsq(np.column_stack([np.ones(90), x, (x - knot).clip(0)]), y)[1][0]

    for seed in range(20):
        y = (x - 0.5).clip(0) + 0.1 * white(np.random.default_rng(seed), 90)
        table = pd.Series(y, x).fdpv.segment(model="slope", continuous=True, n_changes=1)
        least = min(squares(y, knot) for knot in np.linspace(x[5], x[-6], 151))
        assert squares(y, table["knot"][1]) <= least + 1e-9


def pulse(demand, tau):
    keep = np.exp(-1 / tau)
    return 100 + lfilter([1 - keep], [1, -keep], demand)


def test_an_effort_that_creeps_has_a_drift(rng):
    t = np.arange(4000)
    demand = np.select([t < 200, t < 700, t < 3400], [0, 15, 35 + 0.005 * (t - 700)], 10)
    times = pd.to_timedelta(t, "s")
    series = pd.Series((pulse(demand, 40) + ar(0.9)(rng, 4000)).round(), times)
    table = series.fdpv.segment(model="response", at=times[[200, 700, 3400]], slope_per="min")
    assert_allclose(table["drift"], [0, 0, 0.3, 0], rtol=0.1)
    assert_allclose(table["level"], [100, 115, 135, 110], atol=1)
    assert_allclose(table["tau"][1:], 40, rtol=0.35)
    assert_allclose(table["change"][1:], [15, 20, -38.5], atol=1.5)
    assert (table["change_se"][1:] < 3).all()
    assert (series - series.fdpv.fitted(table)).std() < 1.2


def test_whole_beats_that_stay_the_same_for_long_keep_their_errors(rng):
    slow = lfilter([0.1], [1, -0.9], ar(0.97)(rng, 3000))
    spread = np.tile(np.repeat([1.5, 0.05], 250), 6)
    series = pd.Series(pulse(np.repeat([0, 40, 10], 1000), 30) + spread * slow)
    exact, whole = (
        own.fdpv.segment(model="response", at=[1000, 2000])[1:] for own in (series, series.round())
    )
    assert_allclose(whole["tau"], 30, rtol=0.2)
    assert (whole["change_se"] < 1).all()
    assert_allclose(whole["change"], exact["change"], atol=0.3)


def test_a_rise_that_has_not_levelled_off_has_no_plateau(rng):
    for _ in range(10):
        jog = pd.Series(pulse(np.full(120, 100.0), 90) + 3 * ar(0.9)(rng, 120)).round()
        row = jog.fdpv.segment(model="response", n_changes=0).iloc[0]
        assert row["level"] < jog.max() + 15


def test_a_precise_curve_gives_its_plateau_early(rng):
    series = pd.Series(pulse(np.full(90, 60.0), 60) + 0.2 * white(rng, 90))
    row = series.fdpv.segment(model="response", n_changes=0).iloc[0]
    assert_allclose([row["level"], row["tau"]], [160, 60], rtol=0.03)


def test_rmssd_takes_only_neighbouring_beats(rng):
    beats = pd.Series(800 + 40 * ar(0.9)(rng, 1000)).mask(rng.random(1000) < 0.2)
    table = beats.fdpv.segment(model="spectrum", n_changes=0, noise="iid")
    assert_allclose(table["rmssd"], np.sqrt((beats.diff() ** 2).mean()))


def test_the_peak_lies_within_the_bands(rng):
    seconds = np.arange(600.0)
    slow, breath = (np.sin(2 * np.pi * hertz * seconds) for hertz in (0.01, 0.25))
    beats = pd.Series(800 + 80 * slow + 20 * breath + white(rng, 600), seconds)
    table = beats.fdpv.segment(model="spectrum", bands="hrv", time_unit="s", n_changes=0)
    assert_allclose(table["peak_frequency"], 0.25, atol=0.01)


def from_csv(table, **options):
    return pd.read_csv(io.StringIO(table.to_csv(**options)))


def spiky(model="mean"):
    series = example(model)
    series.iloc[[50, 400]] += 40
    return series


@pytest.mark.parametrize("model", ["mean", "slope", "response", "variance", "meanvar", "spectrum"])
@pytest.mark.parametrize("options", [{}, {"noise": "iid"}, {"min_size": 1}], ids=str)
@pytest.mark.parametrize("digits", [None, "%.5f"])
def test_a_table_from_csv_gives_the_same_fit(model, options, digits):
    series = spiky()
    table = series.fdpv.segment(model=model, n_changes=2, **options)
    loaded = from_csv(table, float_format=digits)
    assert_allclose(series.fdpv.fitted(loaded), series.fdpv.fitted(table))


@pytest.mark.parametrize("column", ["slope", "jump", "tau", "drift", "noise_std", "intercept"])
def test_a_column_of_the_user_does_not_change_the_model(column):
    series = spiky()
    table = series.fdpv.segment()
    edited = from_csv(table).assign(**{column: 0.0})
    assert_allclose(series.fdpv.fitted(edited), series.fdpv.fitted(table))


def test_too_many_spectra_are_refused(rng):
    frame = pd.DataFrame(rng.normal(size=(500, 2000)))
    with pytest.raises(ValueError, match=r"limit is 4000\. Select or average"):
        frame.fdpv.segment(model="spectrum", joint=True)


def test_many_covariates_need_little_memory(rng):
    exog = rng.normal(size=(100_000, 50))
    series = pd.Series(np.repeat([0, 1], 50_000) * exog[:, 0] + white(rng, 100_000))
    series[:2000].fdpv.segment(model="regression", exog=exog[:2000])  # compiles
    tracemalloc.start()
    try:
        series.fdpv.segment(model="regression", exog=exog)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 5 * exog.nbytes


def heights(line):
    """The lowest and the highest pixel of a line."""
    y = line.get_transform().transform(line.get_xydata())[:, 1]
    return np.nanmin(y), np.nanmax(y)


@pytest.mark.parametrize("model", ["slope", "response"])
def test_intervals_and_the_legend_leave_the_data_visible(model, rng):
    ramp = pd.Series(np.linspace(90, 180, 2000) + 4 * ar(0.98)(rng, 2000))
    ax = ramp.fdpv.plot(ramp.fdpv.segment(model=model, n_changes=6))
    ax.figure.canvas.draw()
    low, high = heights(ax.lines[0])
    (bands,) = ax.collections
    tops = [
        bands.get_transform().transform(path.vertices)[:, 1].max() for path in bands.get_paths()
    ]
    assert max(tops) < low + 1
    assert high < ax.get_legend().get_window_extent().y0


@pytest.mark.parametrize("bands", [None, {"fast": (0.15, 0.3)}])
def test_a_plot_of_spectra_shows_the_powers_below_the_data(bands, rng):
    series = pd.Series(np.sin(np.arange(1000) * np.repeat([0.3, 1.2], 500)) + white(rng, 1000) / 4)
    ax = series.fdpv.plot(series.fdpv.segment(model="spectrum", bands=bands, at=[500]))
    ax.figure.canvas.draw()
    powers = ax.figure.axes[1].lines
    assert max(np.ptp(line.get_ydata()) for line in powers) > 10  # dB
    assert max(heights(line)[1] for line in powers) < heights(ax.lines[0])[0]
