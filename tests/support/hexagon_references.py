"""What the twelve Hexagon samples must compute, stated with NumPy. Counts go below zero, as the C allows."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tests.support.references import Example, neighbourhoods, wide


def vectors(draw, count, kind, per_element=1):
    """A length, and that many vectors of it. No buffer is empty."""
    n = draw.number(-1, 12)
    return n, max(n, 0) * per_element, [draw.array(max(n, 1) * per_element, kind) for _ in range(count)]


def filled(buffer, values):
    result = buffer.copy()
    result[: values.size] = values.ravel().astype(buffer.dtype)
    return result


def dot(draw):
    n, used, (a, b) = vectors(draw, 2, np.int16)
    return Example([a, b, n], {}, (wide(a[:used]) @ b[:used],))


def sad(draw):
    n, used, (a, b) = vectors(draw, 2, np.uint8)
    return Example([a, b, n], {}, (abs(wide(a) - b)[:used].sum(),))


def satadd(draw):
    n, used, (a, b, y) = vectors(draw, 3, np.int16)
    return Example([a, b, y, n], {2: filled(y, np.clip(wide(a) + b, -32768, 32767)[:used])})


def cmul(draw):
    n, used, (a, b, y) = vectors(draw, 3, np.int16, 2)
    product = (a.astype(float).view(complex) * b.astype(float).view(complex)).view(float)
    return Example([a, b, y, n], {2: filled(y, wide(product[:used]) >> 15)})


def fir(draw):
    n, used, (y,) = vectors(draw, 1, np.int16)
    taps = draw.number(-1, 9)
    h, x = draw.array(max(taps, 1), np.int16), draw.array(len(y) + max(taps, 1) - 1, np.int16)
    sums = sliding_window_view(wide(x), len(h)) @ h * (taps > 0)
    return Example([x, h, y, n, taps], {2: filled(y, sums[:used] >> 15)})


def biquad(draw):
    n, used, (x, y) = vectors(draw, 2, np.int16)
    c, state = draw.array(5, np.int16), draw.array(4, np.int32)
    inputs, outputs = list(state[1::-1]), list(state[:1:-1])
    for sample in x[:used]:
        inputs.append(sample)
        total = wide(c[:3]) @ inputs[:-4:-1] - wide(c[3:]) @ outputs[:-3:-1]
        outputs.append(total.astype(np.int32) >> 14)
    written = {1: filled(y, np.array(outputs[2:])), 3: np.array(inputs[:-3:-1] + outputs[:-3:-1])}
    return Example([x, y, c, state, n], written)


def dct8(draw):
    rows, used, (x, y) = vectors(draw, 2, np.int16, 8)
    angles = np.outer(2 * np.arange(8) + 1, np.arange(8)) * np.pi / 16
    basis = wide(np.round(2048 * np.cos(angles)))
    basis[:, 0] = basis[0, 4]
    return Example([x, y, rows], {1: filled(y, wide(x[:used]).reshape(-1, 8) @ basis >> 12)})


def crc32(draw):
    n, used, (data,) = vectors(draw, 1, np.uint8)
    table, crc = draw.array(256, np.uint32), np.uint32(0xFFFFFFFF)
    for byte in data[:used]:
        crc = table[(crc ^ byte) & 255] ^ crc >> 8
    return Example([data, table, n], {}, (~crc,))


def histogram(draw):
    n, used, (pixels,) = vectors(draw, 1, np.uint8)
    bins = draw.array(256, np.uint32, 0, 9)
    return Example([pixels, bins, n], {1: bins + np.bincount(pixels[:used], minlength=256)})


def matmul(draw):
    n = draw.number(-1, 7)
    a, b = (draw.array((max(n, 1),) * 2, np.int16) for _ in range(2))
    c = draw.array(a.size, np.int32)
    return Example([a.ravel(), b.ravel(), c, n], {2: filled(c, wide(a) @ b) if n > 0 else c})


def windowed(draw, reduce, *extra):
    width, height = draw.number(2, 11), draw.number(2, 5)
    image, out = draw.pixels(height, width), draw.pixels(height, width)
    expected = out.copy()
    if min(width, height) > 2:
        expected[:-2, :-2] = reduce(neighbourhoods(image))
    return Example([image.ravel(), out.ravel(), *extra, width, height], {1: expected.ravel()})


def conv3x3(draw):
    kernel = draw.array(9, np.int8) >> draw.number(0, 5)
    return windowed(draw, lambda w: np.clip(np.tensordot(w, kernel.reshape(3, 3)) >> 4, 0, 255), kernel)


def median3x3(draw):
    return windowed(draw, lambda windows: np.median(windows, axis=(2, 3)))


KERNELS = {
    kernel.__name__: kernel
    for kernel in (dot, fir, biquad, sad, conv3x3, median3x3, satadd, cmul, dct8, crc32, histogram, matmul)
}
