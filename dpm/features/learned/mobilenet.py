"""MobileNetV3-Large (Howard et al., ICCV 2019), from weights that are named as in timm."""

from collections.abc import Callable, Mapping
from itertools import count, takewhile

import numpy as np

from dpm.features.learned.graph import INPUT, Graph

# The first block of these stages halves the resolution.
_HALVING_STAGES = (1, 2, 3, 5)
_FIRST_HARD_SWISH_STAGE, _LAST_STAGE_AT_16 = 3, 4
_BATCH_NORM_EPSILON = 1e-5


def build(graph: Graph, weights: Mapping[str, np.ndarray]) -> str:
    """Give the (1, rows, columns, 1072) output, which joins the last maps at strides 16 and 32."""

    def convolved(x: str, name: str, norm: str, stride: int = 1) -> str:
        kernel, prefix = weights[f"{name}.weight"], f"{norm}."
        gain = weights[prefix + "weight"] / np.sqrt(
            weights[prefix + "running_var"] + _BATCH_NORM_EPSILON
        )
        return graph.Conv(
            x,
            kernel * gain[:, None, None, None],
            weights[prefix + "bias"] - gain * weights[prefix + "running_mean"],
            strides=[stride] * 2,
            pads=[kernel.shape[-1] // 2] * 4,
            group=len(kernel) if name.endswith("dw") else 1,
        )

    def excited(x: str, name: str) -> str:
        reduce, expand = (
            [weights[f"{name}.conv_{step}.{part}"] for part in ("weight", "bias")]
            for step in ("reduce", "expand")
        )
        squeezed = graph.Relu(graph.Conv(graph.GlobalAveragePool(x), *reduce))
        return graph.Mul(x, graph.HardSigmoid(graph.Conv(squeezed, *expand), alpha=1 / 6))

    def bottleneck(x: str, name: str, stride: int, activated: Callable[[str], str]) -> str:
        x = activated(convolved(x, f"{name}.conv_pw", f"{name}.bn1"))
        x = activated(convolved(x, f"{name}.conv_dw", f"{name}.bn2", stride))
        if f"{name}.se.conv_reduce.bias" in weights:
            x = excited(x, f"{name}.se")
        return convolved(x, f"{name}.conv_pwl", f"{name}.bn3")

    x = graph.HardSwish(convolved(INPUT, "conv_stem", "bn1", 2))
    spread = graph.Relu(convolved(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1"))
    x, stages = graph.Add(x, convolved(spread, "blocks.0.0.conv_pw", "blocks.0.0.bn2")), {}
    for stage in range(1, 6):
        activated = graph.HardSwish if stage >= _FIRST_HARD_SWISH_STAGE else graph.Relu
        x = bottleneck(x, f"blocks.{stage}.0", 1 + (stage in _HALVING_STAGES), activated)
        names = (f"blocks.{stage}.{block}" for block in count(1))
        for name in takewhile(lambda name: f"{name}.bn1.bias" in weights, names):
            x = graph.Add(x, bottleneck(x, name, 1, activated))
        stages[stage] = x
    coarse = graph.HardSwish(convolved(x, "blocks.6.0.conv", "blocks.6.0.bn1"))
    # A cell of either map is centred on its first pixel, and not on the middle of its span.
    coarse = graph.Resize(
        coarse,
        "",
        np.array([1, 1, 2, 2], np.float32),
        mode="linear",
        coordinate_transformation_mode="asymmetric",
    )
    maps = [
        graph.Transpose(each, perm=[0, 2, 3, 1]) for each in (stages[_LAST_STAGE_AT_16], coarse)
    ]
    return graph.Concat(*map(graph.LpNormalization, maps), axis=-1)
