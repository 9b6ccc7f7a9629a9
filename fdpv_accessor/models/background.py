"""What all segments share: cycles and the effects of covariates."""

import copy

import numpy as np

from ..batch import ragged
from ..batch.blocks import NO_ROWS
from ..batch.chunks import Chunk
from ..inputs.phases import Phases
from ..kernels.jit import Flags, Floats, Ints
from ..noise.samples import LARGEST, Samples
from ..search.least_squares import Regressions
from .cycle import Cycle

# Before any boundary is known, covariates are fitted within this many equal pieces.
FIRST_PIECES = 16
# Cycles and segments are fitted in turn until a cycle moves by this share of its own size.
TOLERANCE, MOST_ROUNDS = 1e-5, 200


def _less(
    values: Floats,
    offsets: Ints,
    cycles: list[tuple[Floats, Ints]],
    exog: Floats = NO_ROWS,
    coefficients: Floats = NO_ROWS,
    centres: Floats = NO_ROWS,
) -> Floats:
    """The values less some cycles, given with the bin of each value, and the covariates' effect."""

    def compute(tile: ragged.Tile) -> Floats:
        left = values[tile.own]
        for cycle, bins in cycles:
            left = left - cycle.take(bins[tile.own])
        for j, x in enumerate(exog):
            left = left - (x[tile.own] - tile.spread(centres[:, j])) * tile.spread(
                coefficients[:, j]
            )
        return left

    return ragged.in_tiles(compute, offsets) if cycles or len(exog) else values


class Background:
    """Fitted to the samples of a chunk, together with a constant, or a regression, per segment."""

    def __init__(self, chunk: Chunk, samples: Samples, phases: list[Phases]) -> None:
        self._chunk, self._samples = chunk, samples
        self._cycles = [
            Cycle(chunk, own) for own in sorted(phases, key=lambda own: -own.bins.max(initial=0))
        ]
        self._exog = samples.exog
        self.coefficients = np.zeros((len(samples.lengths), len(self._exog)))
        self._centres = (
            ragged.means(self._exog, samples.offsets).T if len(self._exog) else self.coefficients
        )

    def __bool__(self) -> bool:
        return bool(self._cycles or len(self._exog))

    def net(self, values: Floats, covariates: bool = True) -> Floats:
        """A value for each sample, less the cycles and perhaps the effect of the covariates."""
        exog = self._exog if covariates else NO_ROWS
        cycles = [(cycle.values, cycle.bins) for cycle in self._cycles]
        return _less(values, self._samples.offsets, cycles, exog, self.coefficients, self._centres)

    def at_rows(self, covariates: bool = True) -> Floats:
        """What `net` takes away, for every row of the chunk; NaN where a covariate is missing."""
        chunk, own = self._chunk, np.zeros((2, len(self._chunk.lengths), len(self._exog)))
        own[:, chunk.lengths > 0] = self.coefficients, self._centres
        exog = chunk.exog_at_rows() if covariates else NO_ROWS
        cycles = [(cycle.values, cycle.row_bins) for cycle in self._cycles]
        return -_less(np.zeros(chunk.row_offsets[-1]), chunk.row_offsets, cycles, exog, *own)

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
        for cycle in self._cycles:
            cycle.first_guess(self.net(values), samples.offsets)

    def _fit(self, adjusted: Floats, design: Floats, cuts: Ints, smooth: bool) -> None:
        n, offsets = self._samples.lengths, self._samples.offsets
        active = np.ones(len(n), bool)
        for _ in range(MOST_ROUNDS):
            if len(self._exog):
                step = self._fit_covariates(adjusted, design, cuts, active)
                if not self._cycles:
                    return
                adjusted = _less(adjusted, offsets, [], self._exog, step, self._centres)
            moved = np.zeros(len(n), bool)
            for cycle in self._cycles:
                residuals = self._residuals(adjusted, design, cuts)
                step, going = (
                    cycle.means(residuals, self._samples.weights),
                    np.zeros(len(cycle.occupied)),
                )
                going[cycle.occupied] = active
                step *= going.repeat(ragged.lengths_of(cycle.firsts))
                cycle.values = cycle.values + step
                adjusted = _less(adjusted, offsets, [(step, cycle.bins)])
                sizes = ragged.sums(np.array([step, cycle.values]) ** 2, cycle.firsts)[
                    :, cycle.occupied
                ]
                moved |= sizes[0] > TOLERANCE**2 * sizes[1]
            if not (active := active & moved).any():
                break
        for cycle in self._cycles if smooth else ():
            residuals = self._residuals(adjusted, design, cuts)
            cycle.first_guess(_less(residuals, offsets, [(-cycle.values, cycle.bins)]), offsets)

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
