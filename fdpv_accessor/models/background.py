"""What all segments share: cycles and the effects of covariates."""

import copy

import numpy as np

from ..batch import ragged
from ..batch.chunks import Chunk
from ..inputs.phases import Phases
from ..kernels.jit import Flags, Floats, Ints
from ..noise.samples import LARGEST, Samples
from ..search.least_squares import Regressions, less_regressions
from .cycle import Cycle, less_cycle

# Before any boundary is known, covariates are fitted within this many equal pieces.
FIRST_PIECES = 16
# Cycles and segments are fitted in turn until a cycle moves by this share of its own size.
TOLERANCE, MOST_ROUNDS = 1e-5, 200
# Whole turns of a cycle cancel, so a window sees its change in one turn at most. A turn counts as
# this many samples at least, so that a change which passes adds under 0.4% to the variance.
LEAST_TURN = 256


class Background:
    """Fitted to the samples of a chunk, together with a constant, or a regression, per segment."""

    def __init__(self, chunk: Chunk, samples: Samples, phases: list[Phases]) -> None:
        self._chunk, self._samples = chunk, samples
        self._cycles = [
            Cycle(chunk, own) for own in sorted(phases, key=lambda own: -own.bins.max(initial=0))
        ]
        self._exog = samples.exog
        self.coefficients: Floats = np.zeros((len(samples.lengths), len(self._exog)))
        self._centres = (
            ragged.means(self._exog, samples.offsets).T if len(self._exog) else self.coefficients
        )

    def __bool__(self) -> bool:
        return bool(self._cycles or len(self._exog))

    def net(self, values: Floats, covariates: bool = True) -> Floats:
        """A value for each sample, less the cycles and perhaps the effect of the covariates."""
        for cycle in self._cycles:
            values = less_cycle(values, cycle.values, cycle.bins)
        return self._less_covariates(values, self.coefficients) if covariates else values

    def _less_covariates(self, values: Floats, coefficients: Floats) -> Floats:
        if not len(self._exog):
            return values
        fit = np.zeros(len(coefficients)), self._centres, coefficients
        return less_regressions(values, self._exog, self._samples.offsets, *fit)

    def at_rows(self, covariates: bool = True) -> Floats:
        """What `net` takes away, for every row of the chunk; NaN where a covariate is missing."""
        chunk = self._chunk
        left: Floats = np.zeros(chunk.row_offsets[-1])
        for cycle in self._cycles:
            left = less_cycle(left, cycle.values, cycle.row_bins)
        if covariates and len(self._exog):
            centres, slopes = np.zeros((2, len(chunk.lengths), len(self._exog)))
            centres[chunk.lengths > 0], slopes[chunk.lengths > 0] = self._centres, self.coefficients
            fit = np.zeros(len(slopes)), centres, slopes
            left = less_regressions(left, chunk.exog_at_rows(), chunk.row_offsets, *fit)
        return -left

    def guessed(self, cleaned: Floats) -> Background:
        """A fit that changes in unknown places cannot spoil, given the values without outliers."""
        background = self._copy()
        background._guess(cleaned)
        return background

    def fitted(self, net: Floats, design: Floats, cuts: Ints, smooth: bool) -> Background:
        """Corrected by least squares, given the values that this one leaves and their segments.

        If `smooth`, a cycle keeps only the harmonics that stand out from its error.
        """
        background = self._copy()
        background._fit(net, design, cuts, smooth)
        return background

    def unless_near(self, earlier: Background, variances: Floats) -> Background:
        """With the `earlier` values in each series where no search could tell the two apart.

        There the squares of their difference add up to less than the noise's variance, which moves
        no z-score by as much as 1. If that holds for all, the result is `earlier` itself.
        """
        squares = np.zeros(len(variances))
        if len(self._exog):
            moves = (self.coefficients - earlier.coefficients)[..., None]
            products = self._regressions(self._exog[0], self._exog, self._samples.offsets).xx
            squares += (moves.mT @ products @ moves).ravel()
        for cycle, before in zip(self._cycles, earlier._cycles, strict=True):
            turns = np.maximum(ragged.lengths_of(cycle.firsts), LEAST_TURN)
            mean_squares = ragged.means((cycle.values - before.values) ** 2, cycle.firsts)
            squares += (turns * mean_squares)[cycle.occupied]
        if (near := squares < variances).all():
            return earlier
        background = self._copy()
        background.coefficients = np.where(near[:, None], earlier.coefficients, self.coefficients)
        for cycle, before in zip(background._cycles, earlier._cycles, strict=True):
            cycle.values = np.where(cycle.at_phases(near), before.values, cycle.values)
        return background

    def _copy(self) -> Background:
        background = copy.copy(self)
        background._cycles = [copy.copy(cycle) for cycle in self._cycles]
        return background

    def _guess(self, cleaned: Floats) -> None:
        samples, n = self._samples, self._samples.lengths
        values = samples.values.clip(-LARGEST, LARGEST) if not samples.bounded else samples.values
        if len(self._exog):
            counts = np.clip(n // (8 * len(self._exog) + 8), 1, FIRST_PIECES)
            owner = ragged.owners(counts)
            cuts = np.append(
                samples.offsets[owner] + ragged.ranks(counts) * n[owner] // counts[owner],
                len(values),
            )
            self._fit_covariates(cleaned, samples.exog[:0], cuts)
        if self._cycles:
            values = self._less_covariates(values, self.coefficients)
        for cycle in self._cycles:
            cycle.first_guess(values, samples.offsets)
            if cycle is not self._cycles[-1]:
                values = less_cycle(values, cycle.values, cycle.bins)

    def _fit(self, adjusted: Floats, design: Floats, cuts: Ints, smooth: bool) -> None:
        n, offsets = self._samples.lengths, self._samples.offsets
        active = np.ones(len(n), bool)
        for _ in range(MOST_ROUNDS):
            if len(self._exog):
                step = self._fit_covariates(adjusted, design, cuts, active)
                if not self._cycles:
                    return
                adjusted = self._less_covariates(adjusted, step)
            moved = np.zeros(len(n), bool)
            for cycle in self._cycles:
                residuals = self._residuals(adjusted, design, cuts)
                step = cycle.means(residuals, self._samples.weights) * cycle.at_phases(active)
                cycle.values = cycle.values + step
                adjusted = less_cycle(adjusted, step, cycle.bins)
                step_size, size = ragged.sums(np.square([step, cycle.values]), cycle.firsts)
                moved |= (step_size > TOLERANCE**2 * size)[cycle.occupied]
            if not (active := active & moved).any():
                break
        for cycle in self._cycles if smooth else ():
            residuals = self._residuals(adjusted, design, cuts)
            cycle.first_guess(less_cycle(residuals, -cycle.values, cycle.bins), offsets)

    def _regressions(self, values: Floats, design: Floats, cuts: Ints) -> Regressions:
        return Regressions.of(values, design, cuts, self._samples.weights)

    def _residuals(self, values: Floats, design: Floats, cuts: Ints) -> Floats:
        return self._regressions(values, design, cuts).residuals(0, values, design, cuts)

    def inflations(self, values: Floats, design: Floats, cuts: Ints, knots: Floats) -> Floats:
        """How the error of the coefficients multiplies variances at the start of each segment.

        A covariate that changes with a boundary passes that error on to it. The two rows are for
        the test and for the change: of the level or, if the `design` is time, of the slope.
        """
        exog, offsets = self._exog, self._samples.offsets
        out, series = np.ones((2, len(cuts) - 1)), ragged.run_of(offsets, cuts[:-1])
        rows = (cuts[:-1] != offsets[series]).nonzero()[0]
        if not len(exog) or not len(rows):
            return out
        xx = self._pooled(values, design, cuts)[0]
        # The ridge leaves a huge variance to a covariate that varies only between segments.
        totals = np.array([ragged.moments(x, offsets)[1] for x in exog]).T
        unit = 1 / np.sqrt(np.where(totals > 0, totals, np.inf))[..., None]
        inverse = np.linalg.inv(xx * unit * unit.mT + 1e-12 * np.eye(len(exog))) * unit * unit.mT
        scores = np.stack(
            [self._regressions(z, design, cuts).scores(rows, knots[rows]) for z in (values, *exog)],
            -1,
        )
        own, theirs = scores[..., :1], scores[..., 1:]
        added = theirs @ inverse[series[rows]] @ theirs.mT
        # Lines that meet have no jump to test. Free lines are tested for both, as Wald would.
        out[:, rows] = 1 + added[:, -1, -1]
        if len(design):
            both = np.eye(2) + added
            ratio = (own.mT @ own / (own.mT @ np.linalg.pinv(both, hermitian=True) @ own)).ravel()
            free = np.isnan(knots[rows])
            out[0, rows[free]] = np.fmax(ratio[free], 1)
        return out

    def _pooled(self, values: Floats, design: Floats, cuts: Ints) -> list[Floats]:
        """Each series' X'X and X'y within its segments, and X'X before the design is taken out."""
        own = len(design)
        fits = self._regressions(
            values, np.vstack([design, self._exog]) if own else self._exog, cuts
        )
        xx, xz = fits.xx[:, own:, own:], fits.xz[:, own:]
        if own:  # Frisch and Waugh: what each segment's own regressors explain is taken out first
            through = fits.xx[:, own:, :own] @ np.linalg.pinv(
                fits.xx[:, :own, :own], hermitian=True
            )
            xx, xz = xx - through @ fits.xx[:, :own, own:], xz - through @ fits.xz[:, :own]
        firsts = cuts.searchsorted(self._samples.offsets[:-1])
        return [np.add.reduceat(sums, firsts) for sums in (xx, xz, fits.xx[:, own:, own:])]

    def _fit_covariates(
        self, values: Floats, design: Floats, cuts: Ints, active: Flags | bool = True
    ) -> Floats:
        """Add the pooled regression of the values on the covariates, within the segments."""
        xx, xz, whole = self._pooled(values, design, cuts)
        unit = 1 / np.sqrt(whole.diagonal(axis1=1, axis2=2)[..., None] + 1e-300)
        values_, vectors = np.linalg.eigh(xx * unit * unit.mT)
        inverse = vectors * np.where(values_ > 1e-10, 1 / values_, 0)[:, None] @ vectors.mT
        step: Floats = (unit * (inverse @ (unit * xz)))[..., 0] * np.reshape(active, (-1, 1))
        self.coefficients = self.coefficients + step
        return step
