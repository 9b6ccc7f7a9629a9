"""The first stage: samples in safe units, net of cycles and covariates, without their outliers."""

from dataclasses import dataclass

import numpy as np

from .batch import ragged
from .batch.chunks import Chunk
from .batch.layout import Layout
from .kernels.jit import Ints
from .models.background import Background
from .noise.outliers import MOST_REACH
from .noise.samples import Clean, Samples
from .request import Request


@dataclass(frozen=True)
class Prepared:
    request: Request
    layout: Layout
    raw: Samples
    # The raw samples once cleaned, if there is a background. They show how the sensor rounds, and
    # whether the data rest on a bound, which taking a background away would hide.
    sensed: Clean | None
    background: Background
    net: Samples  # less the background
    clean: Clean  # the same, with its outliers replaced


def prepare(chunk: Chunk, request: Request, joint: int = 0) -> Prepared:
    """With a first guess at the background, which changes in unknown places cannot spoil."""
    raw = Samples.of(chunk, request.clocked)
    background, sensed = Background(chunk, raw, request.phases), None
    if background:
        sensed = Clean.of(raw, robust=True)
        background = background.guessed(sensed.samples.values)
    return _cleaned(request, Layout(chunk, raw, joint), raw, sensed, background)


def refitted(prepared: Prepared, cuts: Ints) -> Prepared:
    """With the background fitted together with segments, given among each series' own samples."""
    return _with_background(prepared, _fitted(prepared, cuts, smooth=False))


def guessed_again(prepared: Prepared, cuts: Ints) -> Prepared:
    """`refitted` for a second search. It is the same record if that would find nothing new."""
    background = _fitted(prepared, cuts, smooth=True)
    background = background.unless_near(prepared.background, prepared.clean.local.mean_variance)
    return prepared if background is prepared.background else _with_background(prepared, background)


def _fitted(prepared: Prepared, cuts: Ints, smooth: bool) -> Background:
    samples = prepared.clean.samples
    design = prepared.request.model.design(samples)
    return prepared.background.fitted(samples.values, design, ragged.union(cuts), smooth)


def _with_background(prepared: Prepared, background: Background) -> Prepared:
    return _cleaned(prepared.request, prepared.layout, prepared.raw, prepared.sensed, background)


def _cleaned(
    request: Request, layout: Layout, raw: Samples, sensed: Clean | None, background: Background
) -> Prepared:
    options = request.options
    net = raw.with_values(background.net(raw.values)) if background else raw
    # A user who asks for segments of one or two samples does not take those for outliers.
    brief = isinstance(options.min_size, int) and options.min_size < 3
    clean = Clean.of(
        net,
        request.robust,
        longest=request.options.min_size - 1 if brief else MOST_REACH,  # type: ignore[operator]
        keep_ends=bool(options.n_changes),
        skewed=False if sensed is None else ~np.isnan(sensed.outliers.bound),
        sensor=None if sensed is None else sensed.local,
    )
    return Prepared(request, layout, raw, sensed, background, net, clean)
