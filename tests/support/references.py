"""What each sample must compute, stated with NumPy.

A reference draws inputs and returns an `Example`. It is registered under its sample's path in `samples/`,
and the routine bears the file's name.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

SAMPLES = Path(__file__).parents[2] / "samples"
REFERENCES = {}


class Example(NamedTuple):
    arguments: list  # in the order of the routine's `.entry`
    written: dict  # what the buffers that it writes hold afterwards, by their place among the arguments
    results: tuple = ()  # in the order of its exit


class Draw:
    """Inputs of which about a quarter are the extremes of their range."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def number(self, low, high):
        return int(self.array(1, np.int64, low, high)[0])

    def array(self, shape, kind, low=None, high=None):
        low = np.iinfo(kind).min if low is None else low
        high = np.iinfo(kind).max if high is None else high
        values = self.random.integers(low, high, shape, endpoint=True)
        extreme = self.random.random(shape) < 0.25
        return np.where(extreme, self.random.choice([low, high], shape), values).astype(kind)

    def pixels(self, *shape):
        return self.array(shape, np.uint8)


def reference(*names):
    def register(function):
        REFERENCES.update(dict.fromkeys(names, function))
        return function

    return register


def producing(result, kind, before, after):
    """A routine that takes the arguments `before`, a buffer to fill with `result`, and those `after`."""
    return Example([*before, np.zeros(result.shape, kind), *after], {len(before): result.astype(kind)})


def wide(array):
    return array.astype(np.int64)


def neighbourhoods(image):
    return sliding_window_view(wide(image), (3, 3))


@reference("c80/dot")
def dot(draw):
    n = draw.number(1, 12)
    x, h = draw.array(n, np.int16), draw.array(n, np.int16)
    return Example([x, h, n], {}, (wide(x) @ h,))


@reference("vliw3/convolution", "dsp2/convolution")
def convolution(draw):
    x, h = draw.array(16, np.int32, -9999, 9999), draw.array(16, np.int32, -9999, 9999)
    return Example([x, h], {}, (np.convolve(wide(x), h, "valid")[0],))


@reference("c80/fir")
def fir(draw):
    n, taps = draw.number(1, 8), draw.number(1, 8)
    x, h = draw.array(n + taps - 1, np.int16), draw.array(taps, np.int16, -4000, 4000)
    return producing(np.correlate(wide(x), h) >> 15, np.int16, [x, h], [n, taps])


@reference("c80/sad")
def sad(draw):
    stride = draw.number(16, 19)
    block, image = draw.pixels(16, 16), draw.pixels(16, stride)
    return Example([block, image, stride], {}, (abs(wide(block) - image[:, :16]).sum(),))


@reference("c80/threshold")
def threshold(draw):
    n, level = draw.number(1, 12), draw.number(0, 255)
    image = draw.pixels(n)
    return producing(np.where(image > level, 255, 0), np.uint8, [image], [n, level])


@reference("c80/conv3x3")
def conv3x3(draw):
    width, height = draw.number(3, 8), draw.number(3, 5)
    image, mask = draw.pixels(height, width), draw.array((3, 3), np.int8, -4, 8)
    sums = (neighbourhoods(image) * mask).sum(axis=(2, 3))
    return producing(np.clip(sums >> 4, 0, 255), np.uint8, [image, mask], [width, height])


@reference("c80/median3x3")
def median3x3(draw):
    n = draw.number(1, 12)
    rows = draw.pixels(3, n + 2)
    return producing(np.median(neighbourhoods(rows)[0], axis=(1, 2)), np.uint8, [*rows], [n])


@reference("c80/histogram")
def histogram(draw):
    n = draw.number(1, 24)
    image, bins = draw.pixels(n), np.zeros(256, np.uint32)
    return Example([image, bins, n], {1: np.bincount(image, minlength=256)})


@reference("c80/lookup")
def lookup(draw):
    n = draw.number(1, 12)
    image, table = draw.pixels(n), draw.pixels(256)
    return producing(table[image], np.uint8, [image, table], [n])


@reference("c80/blend")
def blend(draw):
    n, alpha = draw.number(1, 12), draw.number(0, 256)
    front, back = draw.pixels(2, n)
    mixed = (wide(front) * alpha + wide(back) * (256 - alpha) + 128) >> 8
    return producing(mixed, np.uint8, [front, back], [n, alpha])
