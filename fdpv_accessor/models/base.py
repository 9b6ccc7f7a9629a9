"""What a model is: a signal to search, and a fit of each segment."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..batch import ragged
from ..batch.blocks import NO_ROWS
from ..inference.chow import Tests
from ..inputs.options import Options
from ..inputs.timeline import Timeline
from ..kernels.jit import Flags, Floats, Ints, frozen
from ..noise.samples import Clean, Samples
from ..search.boundaries import Boundaries
from ..search.detector import Detector
from ..search.ladder import Rungs
from ..search.least_squares import Regressions
from ..search.rules import Rules
from ..search.signal import Form, Signal

Columns = dict[str, NDArray[Any]]

KNOTS = ("knot", "knot_lo", "knot_hi")


class Axis(NamedTuple):
    tick_seconds: float | None  # None if the abscissa is not time
    slope_ticks: float  # how many ticks slopes are quoted per


class Unit(NamedTuple):
    """The dimension of a column."""

    data: int = 0  # the power of the data's unit
    per: str = ""  # "slope" if it is divided by slope_per; "time", "frequency", "label" or "dB"


class Cost(NamedTuple):
    """A segment costs its RSS, or n log(RSS / n) if `logarithmic`."""

    values: Floats
    design: Floats
    logarithmic: bool = False
    centred: bool = False  # the values have mean 0, so none is fitted
    weights: Floats | None = None

    @property
    def is_plain_mean(self) -> bool:
        return not len(self.design) and not self.logarithmic and self.weights is None

    def part(self, samples: slice) -> Cost:
        return self._replace(
            values=frozen(self.values[samples]),
            design=frozen(self.design[:, samples]),
            weights=None if self.weights is None else frozen(self.weights[samples]),
        )


class Canvas(NamedTuple):
    """What a model may draw on, and from. The arrays have a value for each row."""

    ax: Any
    x: Floats
    y: Floats
    fit: Floats
    first: Ints  # the first valid row of each segment
    last: Ints
    table: Any  # the rows of those segments
    colour: str


DATA: Unit = Unit(1)
RATE: Unit = Unit(1, "slope")
NUMBER: Unit = Unit()


@dataclass
class Pieces:
    """Segments that are not empty, without their outliers, and what is known about their noise."""

    samples: Samples  # outliers and all
    whole: Ints  # the cuts among those
    clean: Clean  # the same with their outliers replaced
    knots: Floats  # the time at which each one's line meets the one before; NaN if it need not
    # The long-run variances of the model's `plain` signal: for the test at the start of each
    # segment, and of the segment alone.
    variance: Floats
    own_variance: Floats
    own_df: Floats  # the degrees of freedom of the latter
    curved: Flags | None = None  # which ones approach their level, if a stored table has settled it

    def __post_init__(self) -> None:
        whole, outliers, self.robust = self.whole, self.clean.outliers, self.clean.robust
        self.opens: Flags = np.zeros(len(whole) - 1, bool)  # whether each is a series' first
        self.opens[whole.searchsorted(self.samples.offsets[:-1])] = True
        self._left_out, self.cuts = outliers.places if self.robust else outliers.places[:0], whole
        if len(places := self._left_out):
            # A segment of outliers alone is described by them.
            only = np.diff(places.searchsorted(whole)) == np.diff(whole)
            self._left_out = places[~only[ragged.run_of(whole, places)]]
            self.cuts = whole - self._left_out.searchsorted(whole)
        self.n = ragged.lengths_of(self.cuts)

    def _kept(self, values: Floats) -> Floats:
        needed = len(self._left_out) and values.size
        return frozen(ragged.without(values, self._left_out)) if needed else values

    @cached_property
    def values(self) -> Floats:
        return self._kept(self.samples.values)

    @cached_property
    def clock(self) -> Floats:
        return self._kept(self.samples.clock)

    @cached_property
    def exog(self) -> Floats:
        return self._kept(self.samples.exog)

    @cached_property
    def weights(self) -> Floats | None:
        return None if self.samples.weights is None else self._kept(self.samples.weights)

    @property
    def sizes(self) -> Floats:
        """The weight of each, which is its count unless there are weights."""
        return 1.0 * self.n if self.weights is None else ragged.sums(self.weights, self.cuts)

    @property
    def skips(self) -> Ints:
        """The values that do not directly follow the one before."""
        places = np.concatenate([self.samples.skips, self._left_out])
        return places - self._left_out.searchsorted(places)

    def regressions(self, design: Floats) -> Regressions:
        return Regressions.of(self.values, design, self.cuts, self.weights)

    @property
    def starts(self) -> Floats:
        """The time of each one's first sample, which may have been an outlier."""
        return self.samples.clock[self.whole[:-1]]

    def is_whole_of(self, values: Floats) -> bool:
        """Whether these are the very values, with none left out."""
        return self.cuts is self.whole and self.samples.values is values and self.weights is None

    def with_means(self, means: Floats) -> Pieces:
        pieces = copy.copy(self)
        pieces.means = means
        return pieces

    @cached_property
    def means(self) -> Floats:
        if self.weights is not None:
            return self.regressions(NO_ROWS).mean_z[:, 0]
        cleaned, places = self.clean.samples.values, self._left_out
        if not self.samples.bounded or len(places) < len(self.clean.outliers.places):
            return ragged.moments(self.values, self.cuts)[0]
        # The medians that stand in for outliers are taken out again, which spares a copy.
        means, segment = ragged.moments(cleaned, self.whole)[0], ragged.run_of(self.whole, places)
        return means + np.bincount(segment, means[segment] - cleaned[places], len(means)) / self.n


def before(values: NDArray[Any]) -> NDArray[Any]:
    """The value of the segment before each."""
    return np.concatenate([values[:1], values[:-1]])


class Model(ABC):
    """The search knows only a model's `signal` or `detector`. The rest makes the table."""

    name: ClassVar[str]
    # The columns by which its tables are known. A fit of its own comes last.
    telling: ClassVar[tuple[str, ...]]
    least_size: int = 1
    least_window: ClassVar[int] = 2
    needs_time: bool = False  # whether it needs the clock
    one_at_a_time: ClassVar[bool] = False  # `signal` takes one series, or one set of channels
    regresses: ClassVar[bool] = False  # the coefficients of the covariates are the segments' own
    # The share of a boundary's evidence that comes from the level, and so could be faked by an
    # error in the common coefficients of covariates.
    level_share: ClassVar[float] = 1.0
    fits_level_only: ClassVar[bool] = False  # its `fitted` values are those of the mean model
    exact: ClassVar[bool] = False  # whether plsc serves it, by its `cost`
    solves_in_linear_time: ClassVar[bool] = False  # under plsc
    takes_weights: ClassVar[bool] = False
    has_rates: ClassVar[bool] = False  # it has columns that count per `slope_per`
    fits_lines: ClassVar[bool] = False  # its regressor is time
    linear: ClassVar[bool] = True  # it has an ordinary least-squares fit
    # What the paper's filtered derivative estimates for it, from `kernels.published`.
    estimate: ClassVar[int | None] = None
    change_unit: ClassVar[Unit] = DATA
    strip: ClassVar[float] = 0.0  # the share of a plot's height that `draw` needs below the data

    def __init__(self, options: Options, axis: Axis, covariates: tuple[str, ...]) -> None:
        self.options, self.axis, self.covariates = options, axis, covariates

    @classmethod
    def likeness(cls, columns: Collection[Any]) -> tuple[float, int]:
        """The share and the number of its telling columns that a table has."""
        count = sum(name in columns for name in cls.telling)
        return count / max(len(cls.telling), 1), count

    @classmethod  # noqa: B027
    def draw(cls, canvas: Canvas) -> None:
        """Add to a plot what the fitted line does not show."""

    def check(self, timeline: Timeline) -> None:
        """Raise if the model cannot serve these options on this timeline."""
        if self.options.exact and not self.exact:
            raise ValueError(f"plsc does not serve model={self.name!r}. Use segment().")
        if self.needs_time:
            timeline.require_distances(f"model={self.name!r}")

    @property
    @abstractmethod
    def columns(self) -> dict[str, Unit]:
        """What it adds to the table."""

    def design(self, samples: Samples) -> Floats:
        """The regressors of each segment's own fit, beside the constant."""
        return NO_ROWS

    def plain(self, clean: Clean) -> Signal:
        """The one channel whose noise gives the standard errors. By default, the values."""
        design = self.design(clean.samples)
        return Signal.of(
            clean.local,
            Form(levels=True),
            clean.least,
            design,
            not clean.robust,
            clean.samples.weights,
        )

    def signal(self, clean: Clean) -> Signal | None:
        """What is searched, if that is not `plain`."""
        return None

    def detector(self, clean: Clean, rules: Rules, missing: Flags | None) -> Detector[Any] | None:
        """What finds, tests and groups its boundaries, if least squares on a signal cannot.

        Such a model works `one_at_a_time`. Its joint channels are filled in where `missing`.
        """
        return None

    def searches_plain(self, clean: Clean) -> Flags:
        """The series for which its `signal` is the `plain` one all the same."""
        return np.zeros(len(clean.samples.lengths), bool)

    def cost(self, clean: Clean) -> Cost:
        """What `plsc` minimises. By default, the residual sum of squares."""
        samples = clean.samples
        return Cost(samples.values, self.design(samples), weights=samples.weights)

    def prune(self, found: Boundaries, signal: Signal, rules: Rules, clock: Floats) -> Boundaries:
        """The boundaries, less those that the signal needs but the model does not."""
        return found

    def refine(
        self, found: Boundaries, signal: Signal, rules: Rules, noise: Rungs, clock: Floats
    ) -> Boundaries:
        """The same boundaries, placed as least squares on the signal alone cannot.

        `found` must stay as it is, since it may be refined again when some have been dropped.
        """
        return found

    def classical_tests(self, pieces: Pieces) -> Tests | None:
        """The tests of `noise="iid"`, if they are not the F-tests of the signal."""
        return None

    @abstractmethod
    def fit(self, pieces: Pieces) -> Columns:
        """Its `columns`, `change`, perhaps `change_se`, and whatever `predict` needs."""

    def predict(self, fits: Columns, segment: Ints, clock: Floats, exog: Floats) -> Floats:
        """The fit at some samples. By default, the level."""
        return fits["level"][segment]


def levels(pieces: Pieces) -> Columns:
    """The mean of each segment, its step, and the standard error of that."""
    level, n = pieces.means, pieces.sizes
    return {
        "level": level,
        "change": level - before(level),
        "change_se": np.sqrt(pieces.variance * (1 / n + 1 / before(n))),
    }
