"""Sound and images: transforms, filters and resampling."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy import ndimage, signal

from .inputs import given, integers, normal, uniform


@given(normal(65_536))
def long_spectrum(x):
    return jnp.abs(jnp.fft.rfft(x))


@given(normal(256, 1024))
def many_spectra(x):
    return jnp.abs(jnp.fft.fft(x))


@given(normal(48_000))
def spectrogram(x):
    frames = x[160 * jnp.arange(297)[:, None] + jnp.arange(400)]
    return jnp.abs(jnp.fft.rfft(frames * jnp.hanning(400), 512)) ** 2


@given(normal(256, 256), uniform(256, 129))
def spectral_filter(image, gain):
    return jnp.fft.irfft2(jnp.fft.rfft2(image) * gain)


@given(normal(20_000), normal(2000))
def reverberation(x, response):
    return signal.fftconvolve(x, response)


@given(normal(100_000), normal(63))
def finite_filter(x, taps):
    return jnp.convolve(x, taps, "same")


@given(normal(50_000))
def biquad(x):
    def step(state, v):
        y = 0.2 * v + state[0]
        return (0.4 * v + 0.37 * y + state[1], 0.2 * v - 0.2 * y), y

    return lax.scan(step, (0.0, 0.0), x)[1]


@given(normal(5000), normal(5000))
def adaptive_filter(x, wanted):
    def step(taps, i):
        window = lax.dynamic_slice(x, (i,), (32,))
        error = wanted[i] - taps @ window
        return taps + 0.01 * error * window, error

    return lax.scan(step, jnp.zeros(32), jnp.arange(4968))[1]


@given(uniform(16_384, 16), normal(16_384, 16))
def linear_recurrence(decay, x):
    return lax.associative_scan(lambda a, b: (a[0] * b[0], b[0] * a[1] + b[1]), (decay, x))[1]


@given(normal(200_000))
def moving_maximum(x):
    return lax.reduce_window(x, -jnp.inf, lax.max, (101,), (1,), "SAME")


@given(normal(500_000))
def drawdown(returns):
    wealth = jnp.cumsum(returns / 100)
    return (lax.cummax(wealth) - wealth).max()


@given(normal(20_000))
def median_filter(x):
    return jnp.median(jnp.stack([jnp.roll(x, n) for n in range(-4, 5)], 1), 1)


@given(normal(4000))
def autocorrelation(x):
    return jnp.correlate(x, x, "full")


@given(uniform(100_000), normal(1000))
def interpolation(at, samples):
    return jnp.interp(at, jnp.linspace(0, 1, len(samples)), samples)


@given(normal(1, 200, 32), normal(32, 32, 16))
def upsampling_layer(x, kernel):
    return lax.conv_transpose(x, kernel, (16,), "SAME")


@given(normal(1, 16, 16, 21), normal(16, 16, 21, 21))
def upsampling_a_mask(x, kernel):
    return lax.conv_transpose(x, kernel, (8, 8), "SAME")


@given(uniform(512, 512))
def edges(image):
    across = jnp.array([[1.0, 0, -1], [2, 0, -2], [1, 0, -1]])
    return jnp.hypot(*(signal.convolve2d(image, each, "same") for each in (across, across.T)))


@given(uniform(512, 512))
def summed_area(image):
    return image.cumsum(0).cumsum(1)


@given(uniform(128, 128, 3))
def enlarge(image):
    return jax.image.resize(image, (384, 384, 3), "bilinear")


@given(uniform(256, 256))
def rotate(image):
    y, x = jnp.indices(image.shape) - 128.0
    return ndimage.map_coordinates(image, [128 + 0.8 * y - 0.6 * x, 128 + 0.6 * y + 0.8 * x], 1)


@given(integers(256, 512, 512))
def equalize(image):
    return (jnp.cumsum(jnp.bincount(image.ravel(), length=256)) / image.size)[image]


@given(uniform(512, 512, 3), normal(3, 3))
def change_colours(image, matrix):
    return jnp.clip(image @ matrix, 0, 1) ** 2.2
