"""What the HVX samples must compute, stated with NumPy."""

import numpy as np

from tests.support.references import Example, neighbourhoods, producing, wide

SIZE = 128


def binarize(draw):
    count, level = draw.number(SIZE + 1, 5 * SIZE), draw.number(0, 255)
    pixels, out = draw.pixels(5 * SIZE), draw.pixels(5 * SIZE)
    result = np.where(np.arange(out.size) < count, 255 * (pixels > level), out)
    return Example([pixels, out, count, level], {1: result.astype(np.uint8)})


def blend(draw):
    n = draw.number(1, 6)
    a, b, alpha = (draw.pixels(n * SIZE) for _ in range(3))
    return producing((wide(a) * alpha + b * (255 - wide(alpha)) + 128) >> 8, np.uint8, [a, b, alpha], [n])


def filtering(function):
    def example(draw):
        n, rows = draw.number(1, 6), draw.number(1, 2)
        image, out = draw.pixels(rows + 2, (n + 1) * SIZE), draw.pixels(rows, (n + 1) * SIZE)
        result = out.copy()
        result[:, : n * SIZE] = function(neighbourhoods(image))[:, : n * SIZE]
        return Example([image, out, (n + 1) * SIZE, n, rows], {1: result})

    return example


def weighted(windows, down, across):
    return (windows * np.outer(down, across)).sum((2, 3))


def blur(windows):
    return (weighted(windows, [1, 2, 1], [1, 2, 1]) + 8) >> 4


def sobel(windows):
    across, down = weighted(windows, [1, 2, 1], [-1, 0, 1]), weighted(windows, [-1, 0, 1], [1, 2, 1])
    return np.minimum(abs(across) + abs(down), 255)


def correlate(draw):
    n = draw.number(1, 6)
    a, b = (draw.array(n * SIZE // 2, np.int16) for _ in range(2))
    return Example([a, b, n], {}, (wide(a) @ b,))


def gemm(draw):
    rows, depth = 4 * draw.number(1, 2), 8 * draw.number(1, 5)
    a, b = draw.array((rows, depth), np.int8), draw.pixels(depth, 32)
    stored = b.reshape(-1, 4, 32).transpose(0, 2, 1).copy()
    return producing(wide(a) @ b, np.int32, [a, stored], [rows, depth])


def gray(draw):
    n = draw.number(1, 5)
    rgba = draw.pixels(n * SIZE, 4)
    return producing(wide(rgba) @ [77, 150, 29, 0] >> 8, np.uint8, [rgba], [n])


def lookup(draw):
    n = draw.number(1, 6)
    pixels, table = draw.pixels(n * SIZE), draw.pixels(256)
    return producing(table[pixels], np.uint8, [pixels], [table, n])


def maxpool(draw):
    n, rows = draw.number(1, 5), draw.number(1, 2)
    image = draw.pixels(rows, 2, n * SIZE, 2)
    return producing(image.max((1, 3)), np.uint8, [image], [n, rows])


def requantize(draw):
    n, scale, shift, zero = draw.number(1, 4), draw.number(1, 2**31 - 1), draw.number(14, 24), draw.number(0, 255)
    x = draw.array(n * SIZE, np.int32)
    scaled = (wide(x) * scale + 2**30) >> 31 >> shift
    return producing(np.clip(scaled + zero, 0, 255), np.uint8, [x], [n, scale, shift, zero])


KERNELS = {each.__name__: each for each in (binarize, blend, correlate, gemm, gray, lookup, maxpool, requantize)} | {
    "blur": filtering(blur),
    "median": filtering(lambda windows: np.median(windows, (2, 3))),
    "sobel": filtering(sobel),
}
