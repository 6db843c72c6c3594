"""DINOv2's small vision transformer (Oquab et al., 2023), from weights named as in transformers."""

from collections.abc import Mapping

import numpy as np

from dpm.features.learned.graph import INPUT, Graph

_PATCH, _WIDTH, _LAYERS, _HEADS, _TRAINED_GRID = 14, 384, 12, 6, 37
_MICROSOFT = {"domain": "com.microsoft"}
# Products of 8-bit weights would overflow their 16-bit sums on x86 CPUs without VNNI.
_LARGEST_WEIGHT = 63


def build(graph: Graph, weights: Mapping[str, np.ndarray]) -> str:
    """Give the (1, rows, columns, 384) output, which is the last layer's token for each patch."""

    def pair(name: str) -> tuple[np.ndarray, np.ndarray]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def linear(x: str, name: str, gain: np.ndarray | float = 1.0) -> str:
        """Apply a layer in 8 bits. `gain` scales its outputs."""
        matrix, bias = pair(name)
        unit = abs(matrix).max(axis=1) / _LARGEST_WEIGHT + np.finfo(np.float32).tiny
        whole = np.rint(matrix.T / unit).astype(np.int8)
        return graph.DynamicQuantizeMatMul(x, whole, unit * gain, "", bias * gain, **_MICROSOFT)

    def normalised(x: str, name: str) -> str:
        return graph.LayerNormalization(x, *pair(name), epsilon=1e-6)

    patches = graph.Conv(
        INPUT, *pair("embeddings.patch_embeddings.projection"), strides=[_PATCH] * 2
    )
    first, others = np.split(weights["embeddings.position_embeddings"], [1], axis=1)
    trained = others.transpose(0, 2, 1).reshape(1, _WIDTH, _TRAINED_GRID, _TRAINED_GRID)
    places = graph.Resize(trained, "", "", graph.Shape(patches), mode="cubic")
    grid = graph.Transpose(graph.Add(patches, places), perm=[0, 2, 3, 1])
    tokens = graph.Reshape(grid, [1, -1, _WIDTH])
    x = graph.Concat(weights["embeddings.cls_token"] + first, tokens, axis=1)
    for name in (f"encoder.layer.{index}" for index in range(_LAYERS)):
        gains = [weights[f"{name}.layer_scale{half}.lambda1"] for half in (1, 2)]
        y, kinds = normalised(x, f"{name}.norm1"), ("query", "key", "value")
        inputs = [linear(y, f"{name}.attention.attention.{kind}") for kind in kinds]
        y = graph.MultiHeadAttention(*inputs, num_heads=_HEADS, **_MICROSOFT)
        x = graph.Add(x, linear(y, f"{name}.attention.output.dense", gains[0]))
        y = graph.Gelu(linear(normalised(x, f"{name}.norm2"), f"{name}.mlp.fc1"))
        x = graph.Add(x, linear(y, f"{name}.mlp.fc2", gains[1]))
    tokens = graph.Slice(normalised(x, "layernorm"), [1], [np.iinfo(np.int64).max], [1])
    return graph.LpNormalization(graph.Reshape(tokens, graph.Shape(grid)))
