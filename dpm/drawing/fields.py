"""Disparities and optical flow in their usual colours, as (height, width, 3) uint8 arrays."""

import numpy as np

# Middlebury's wheel passes through red, yellow, green, cyan, blue and magenta at these steps.
_STEPS = (0, 15, 21, 25, 36, 49, 55)
_HUES = np.array([[1, 1, 0, 0, 0, 1, 1], [0, 1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1, 0]])


def disparity_colours(disparity: np.ndarray, low: float, high: float) -> np.ndarray:
    """Go from blue at `low`, which is far, to red at `high`."""
    from matplotlib import colormaps

    shares = ((disparity - low) / (high - low)).clip(0, 1)
    return colormaps["turbo"](shares, bytes=True)[..., :3]


def flow_colours(flow: np.ndarray, fastest: float) -> np.ndarray:
    """Show direction as hue, and speed as saturation, which is full at `fastest`."""
    u, v = flow[..., 0], flow[..., 1]
    step = np.arctan2(v, u) / (2 * np.pi) % 1 * (_STEPS[-1] - 1)
    saturation = (np.hypot(u, v) / fastest).clip(0, 1)
    shades = (255 * (1 - saturation * (1 - np.interp(step, _STEPS, hue))) for hue in _HUES)
    return np.stack([shade.astype(np.uint8) for shade in shades], axis=2)
