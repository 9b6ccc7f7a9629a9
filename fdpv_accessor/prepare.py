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


def refitted(prepared: Prepared, cuts: Ints, smooth: bool = False) -> Prepared:
    """With the background fitted together with segments, given among each series' own samples."""
    request, samples = prepared.request, prepared.clean.samples
    design = request.model.design(samples)
    background = prepared.background.fitted(samples.values, design, ragged.union(cuts), smooth)
    return _cleaned(request, prepared.layout, prepared.raw, prepared.sensed, background)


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
