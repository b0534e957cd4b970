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


@reference("c80/brighten")
def brighten(draw):
    words, amount = draw.number(1, 6), draw.number(0, 255)
    image = draw.pixels(4 * words)
    return producing(np.minimum(wide(image) + amount, 255), np.uint8, [image], [words, amount])


@reference("c80/maximum")
def maximum(draw):
    words = draw.number(1, 6)
    first, second = draw.pixels(2, 4 * words)
    return producing(np.maximum(first, second), np.uint8, [first, second], [words])


@reference("c80/difference")
def difference(draw):
    words = draw.number(1, 6)
    first, second = draw.pixels(2, 4 * words)
    return producing(abs(wide(first) - second), np.uint8, [first, second], [words])


@reference("c80/overlay")
def overlay(draw):
    words, key = draw.number(1, 6), draw.number(0, 0xFFFF)
    sprite, image = draw.array((2, 2 * words), np.uint16)
    sprite[draw.array(2 * words, bool, 0, 1)] = key
    return Example([sprite, image, words, key], {1: np.where(sprite == key, image, sprite)})


@reference("c80/stencil")
def stencil(draw):
    words = draw.number(1, 6)
    front, back, mask = draw.array((3, words), np.uint32)
    return producing(front & mask | back & ~mask, np.uint32, [front, back, mask], [words])


@reference("c80/invert")
def invert(draw):
    words = draw.number(3, 6)
    image = draw.pixels(4 * words)
    return producing(255 - image, np.uint8, [image], [words])


@reference("c80/clamp")
def clamp(draw):
    n, bias = draw.number(1, 12), draw.number(0, 128)
    values = draw.array(n, np.int16, -300, 400)
    return producing(np.clip(values + bias, 0, 255), np.uint8, [values], [n, bias])


@reference("c80/min_max")
def min_max(draw):
    n = draw.number(1, 6)
    image = draw.pixels(n)
    return Example([image, n], {}, (image.min(), image.max()))


@reference("c80/dilate")
def dilate(draw):
    n = draw.number(1, 12)
    rows = draw.pixels(3, n + 2) // draw.array((3, n + 2), np.uint8, 1, 9)
    return producing(neighbourhoods(rows)[0].max(axis=(1, 2)), np.uint8, [*rows], [n])


@reference("c80/erode")
def erode(draw):
    n = draw.number(1, 6)
    rows = np.bitwise_or(*draw.array((2, n + 2), np.uint32))
    inner = rows[1:-1]
    return producing(rows[:-2] & rows[2:] & inner & inner << 1 & inner >> 1, np.uint32, [rows], [n])


@reference("c80/extent")
def extent(draw):
    n = draw.number(1, 6)
    rows = draw.array(n, np.uint32, 1, 255) << draw.number(0, 24)
    columns = np.flatnonzero((rows[:, None] >> np.arange(32) & 1).any(axis=0))
    return Example([rows, n], {}, (columns.max(), columns.min()))


@reference("c80/sobel")
def sobel(draw):
    n = draw.number(1, 12)
    rows, mask = draw.array((3, n + 2), np.uint8, 0, draw.number(20, 255)), np.outer([1, 2, 1], [-1, 0, 1])
    across, down = ((neighbourhoods(rows)[0] * each).sum(axis=(1, 2)) for each in (mask, mask.T))
    return producing(np.minimum(abs(across) + abs(down), 255), np.uint8, [*rows], [n])


@reference("c80/dct8")
def dct8(draw):
    rows = draw.number(1, 3)
    block, (k, n) = draw.array((rows, 8), np.int16, -256, 255), np.ogrid[:8, :8]
    basis = np.cos((2 * n + 1) * k * np.pi / 16) * np.where(k, 1 / 2, 1 / np.sqrt(8))
    return producing((block @ wide(np.round(4096 * basis)).T + 2048) >> 12, np.int16, [block], [rows])


@reference("c80/luminance")
def luminance(draw):
    n = draw.number(1, 8)
    image = draw.pixels(n, 3)
    return producing((wide(image) @ [77, 150, 29] + 128) >> 8, np.uint8, [image], [n])


@reference("c80/rgb565")
def rgb565(draw):
    n = draw.number(1, 8)
    red, green, blue = wide(draw.pixels(3, n))
    image = (red << 16 | green << 8 | blue).astype(np.uint32)
    return producing(red // 8 * 2048 + green // 4 * 32 + blue // 8, np.uint16, [image], [n])


@reference("c80/coverage")
def coverage(draw):
    n = draw.number(1, 8)
    image = draw.array(n, np.uint32)
    return Example([image, n], {}, ((image >> 24).sum(),))


@reference("c80/smooth")
def smooth(draw):
    n = draw.number(1, 12)
    frame, average = draw.pixels(2, n)
    return Example([frame, average, n], {1: average + (wide(frame) - average) // 4})


@reference("c80/fade")
def fade(draw):
    words, gain = draw.number(1, 6), draw.number(1, 255)
    image = draw.pixels(4 * words)
    return producing(wide(image) * gain >> 8, np.uint8, [image], [words, gain])


@reference("c80/contrast")
def contrast(draw):
    n, gain = draw.number(1, 12), draw.number(-32767, 32767)
    values = draw.array(n, np.int16)
    example = producing((wide(values) * gain + 2**14) >> 15, np.int16, [values], [n, gain])
    return example._replace(results=(wide(values).sum(),))


@reference("c80/ratio")
def ratio(draw):
    n = draw.number(1, 6)
    image, flat = draw.pixels(n), draw.array(n, np.uint8, 1)
    return producing(256 * wide(image) // flat, np.uint16, [image, flat], [n])


@reference("c80/transpose")
def transpose(draw):
    width, height = draw.number(1, 6), draw.number(1, 5)
    image = draw.pixels(height, width)
    return producing(image.T, np.uint8, [image], [width, height])


@reference("c80/resample")
def resample(draw):
    n, step = draw.number(1, 10), draw.number(40, 600)
    row = draw.pixels((n - 1) * step // 256 + 2)
    exact = np.interp(np.arange(n) * step / 256, np.arange(row.size), row)
    return producing(np.floor(exact), np.uint8, [row], [n, step])


@reference("c80/halve")
def halve(draw):
    width, height = draw.number(1, 4), draw.number(1, 3)
    image = draw.pixels(height, 2, width, 2)
    return producing((wide(image).sum(axis=(1, 3)) + 2) // 4, np.uint8, [image], [width, height])
