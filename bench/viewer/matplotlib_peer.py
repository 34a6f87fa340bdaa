"""The same heat map as AerialVision draws it: Matplotlib's imshow of the whole array, which is in memory already."""

import time

import matplotlib

matplotlib.use("agg")

import numpy
from matplotlib import pyplot

ROWS, SAMPLES = 132, 2_000_000


def timed_draw(label: str, figure: pyplot.Figure, start: float) -> None:
    figure.canvas.draw()
    print(f"Matplotlib {matplotlib.__version__}, {label}: {1000 * (time.perf_counter() - start):.0f} ms")


def main() -> None:
    values = numpy.random.default_rng(1).random((ROWS, SAMPLES), dtype=numpy.float32)
    start = time.perf_counter()
    figure, axes = pyplot.subplots(figsize=(16.5, 5.3), dpi=100)
    figure.colorbar(axes.imshow(values, aspect="auto", interpolation="nearest"))
    timed_draw("first plot", figure, start)
    for shown in (SAMPLES // 10, SAMPLES // 1000):
        start = time.perf_counter()
        axes.set_xlim(SAMPLES // 2, SAMPLES // 2 + shown)
        timed_draw(f"zoom to {shown} samples", figure, start)


if __name__ == "__main__":
    main()
