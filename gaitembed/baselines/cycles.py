"""The gait period, and the whole cycles of a walk."""

import numpy as np

# At 25 frames a second, a step takes 0.3 to 0.9 seconds.
_SHORTEST_STEP, _LONGEST_STEP = 8, 22


def leg_spread(frames: np.ndarray) -> np.ndarray:
    """(time,): how far the legs lie from their middle. It peaks at each heel strike, twice in a cycle."""
    columns = frames[:, frames.shape[1] * 5 // 7 :].sum(1, dtype=float) + 1e-6
    columns /= columns.sum(1, keepdims=True)
    x = np.arange(frames.shape[2])
    return (columns * abs(x - (columns @ x)[:, None])).sum(1)


def gait_period(frames: np.ndarray) -> float:
    """Frames in a cycle: twice the lag at which the legs' spread best repeats itself."""
    signal = leg_spread(frames)
    signal -= signal.mean()
    lags = np.arange(_SHORTEST_STEP, min(_LONGEST_STEP, len(frames) * 2 // 3) + 1)
    if not len(lags):
        return float(len(frames))
    return 2.0 * lags[np.argmax([signal[:-lag] @ signal[lag:] for lag in lags])]


def whole_cycles(frames: np.ndarray) -> np.ndarray:
    """The middle frames that make whole cycles. A walk shorter than a cycle stays as it is."""
    period = gait_period(frames)
    length = round(len(frames) // period * period) or len(frames)
    start = (len(frames) - length) // 2
    return frames[start : start + length]
