"""The gait period, a walk's whole cycles, and comparing signals over one cycle."""

import numpy as np

# In frames. At 25 a second, a cycle takes 0.8 to 1.6 seconds.
SHORTEST_CYCLE, LONGEST_CYCLE = 20, 40
_LEAST_OVERLAP = 5
_LEAST_CORRELATION = 0.15
_PHASES = 32


def _legs(frames: np.ndarray) -> np.ndarray:
    return frames[:, frames.shape[1] * 5 // 8 :].astype(np.float32)


def gait_period(frames: np.ndarray) -> float:
    """Frames in a cycle: the lag at which the leg area's autocorrelation peaks.

    The legs are correlated pixel by pixel, because from the front their total area hardly changes.
    A walk in which nothing repeats is taken for one cycle.
    """
    legs = _legs(frames).reshape(len(frames), -1)
    legs -= legs.mean(0)
    legs /= np.maximum(np.linalg.norm(legs, axis=1, keepdims=True), 1e-6)
    likeness = legs @ legs.T
    lags = np.arange(SHORTEST_CYCLE - 1, min(LONGEST_CYCLE + 1, len(frames) - _LEAST_OVERLAP) + 1)
    scores = np.array([likeness.diagonal(lag).mean() for lag in lags])
    before, here, after = scores[:-2], scores[1:-1], scores[2:]
    # A long walk holds a cycle, however noisy. In a short one, a weak peak is chance.
    least = _LEAST_CORRELATION if len(frames) <= LONGEST_CYCLE else -1
    peaks = np.flatnonzero((here > before) & (here >= after) & (here > least))
    if not len(peaks):
        return float(min(len(frames), LONGEST_CYCLE))
    best = peaks[here[peaks].argmax()]
    # The top of a parabola through the peak and its neighbours.
    return float(lags[best + 1] + ((after - before) / (4 * here - 2 * before - 2 * after + 1e-12))[best])


def whole_cycles(frames: np.ndarray) -> np.ndarray:
    """The middle frames that make whole cycles."""
    period = gait_period(frames)
    length = round(len(frames) // period * period)
    start = (len(frames) - length) // 2
    return frames[start : start + length]


def leg_spread(frames: np.ndarray) -> np.ndarray:
    """(time,): how far the legs lie from their middle. It peaks at each heel strike, twice in a cycle."""
    columns = _legs(frames).sum(1) + 1e-6
    columns /= columns.sum(1, keepdims=True)
    x = np.arange(frames.shape[2])
    return (columns * abs(x - (columns @ x)[:, None])).sum(1)


def gait_phase(frames: np.ndarray) -> np.ndarray:
    """(time,): each frame's place in the cycle, from 0 to 1. The heels strike at 0 and 0.5."""
    cycles = np.arange(len(frames)) / gait_period(frames)
    spread = leg_spread(frames)
    steps = (spread - spread.mean()) @ np.exp(-4j * np.pi * cycles)
    return (cycles + np.angle(steps) / (4 * np.pi)) % 1


def mean_cycle(signal: np.ndarray, phase: np.ndarray) -> np.ndarray:
    """(time, values) -> (32, values): at even steps through a cycle, the mean of the frames near each."""
    nearness = np.exp(40 * np.cos(2 * np.pi * (np.arange(_PHASES)[:, None] / _PHASES - phase)))
    return nearness @ signal / nearness.sum(1, keepdims=True)


def cycle_distances(probes: np.ndarray, gallery: np.ndarray) -> np.ndarray:
    """Mean cycles (walks, phases, values) -> Euclidean distances, each at the best shift in time."""
    flat = gallery.reshape(len(gallery), -1)
    products = np.full((len(probes), len(gallery)), -np.inf)
    for shift in range(probes.shape[1]):
        products = np.maximum(products, np.roll(probes, shift, 1).reshape(len(probes), -1) @ flat.T)
    squares = (probes**2).sum((1, 2))[:, None] + (flat**2).sum(1)
    return np.sqrt(np.maximum(squares - 2 * products, 0))
