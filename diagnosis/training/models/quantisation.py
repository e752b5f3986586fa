"""Post-training quantisation of a detector's ONNX graph to INT8, with exact arithmetic.

Every activation is a whole number from 0 to 255, and its real scale is folded into the weights
that read it. Every product and sum then fits a 32-bit float exactly, so no processor's way of
rounding can change a result.
"""

from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.helper import make_graph, make_node

from diagnosis.vision.arrays import Array, Pixels
from diagnosis.vision.runtime import run_once

# Seven bits. With eight, a sum of two products overflows on processors that have no VNNI.
MOST_WEIGHT = 63
# Significant bits in the step between a filter's weights.
STEP_BITS = 3
# OpenVINO drops a scale of 1 from the input, and would then run the first layer in floats.
INPUT_SCALE = 2


def quantise(model: onnx.ModelProto, sample: Pixels) -> onnx.ModelProto:
    """Rewrite the graph. The `sample` picture must show the range of each activation.

    It knows only convolutions with ReLU, so any other network comes back as it is.
    """
    graph = model.graph
    relus = {node.input[0]: node.output[0] for node in graph.node if node.op_type == "Relu"}
    start, first = next((i, node) for i, node in enumerate(graph.node) if node.op_type == "Conv")
    if first.output[0] not in relus:
        return model
    peaks, means = _measure(model, sample)
    constants: dict[str, Any] = {
        each.name: numpy_helper.to_array(each) for each in graph.initializer
    }
    # The exporter stores equal weights once, as those of an untrained network are.
    copies = [node for node in graph.node[:start] if node.op_type == "Identity"]
    constants |= {node.output[0]: constants[node.input[0]] for node in copies}
    constants |= {"scale": np.float32(INPUT_SCALE), "one": np.float32(1), "zero": np.uint8(0)}
    # For each quantised tensor, the real value of one unit in each of its channels.
    scales = {first.input[0]: np.full(3, 1 / 255 / INPUT_SCALE)}
    nodes = [
        make_node("DequantizeLinear", [graph.input[0].name, "scale", "zero"], ["scaled"]),
        make_node("Transpose", ["scaled"], first.input[:1], perm=[0, 3, 1, 2]),
    ]
    for node in graph.node[start:]:
        name, known = node.output[0], [scales[each] for each in node.input if each in scales]
        if node.op_type == "Conv" and known:
            # The last layers have no ReLU, and give floats.
            out = peaks[relus[name]] / 255 if name in relus else 1
            weights, bias = (constants[each] / out for each in node.input[1:])
            mean = means[node.input[0]] / known[0]
            names = [f"{name}.{part}" for part in ("weights", "step", "bias")]
            parts = _whole_weights(weights * known[0][:, None, None], bias, mean)
            constants |= dict(zip(names, parts, strict=True))
            node.input[1:] = f"{name}.filters", names[2]
            nodes += [make_node("DequantizeLinear", names[:2], node.input[1:2], axis=0), node]
        elif name in peaks:
            scales[name] = np.full(len(means[name]), peaks[name] / 255)
            node.output[0] = f"{name}.real"
            nodes += [
                node,
                make_node("QuantizeLinear", [f"{name}.real", "one", "zero"], [f"{name}.whole"]),
                make_node("DequantizeLinear", [f"{name}.whole", "one", "zero"], [name]),
            ]
        else:
            if known and node.op_type in ("Concat", "Resize"):
                scales[name] = np.concatenate(known)
            nodes.append(node)
    used = {name for node in nodes for name in node.input} & constants.keys()
    kept = [numpy_helper.from_array(constants[name], name) for name in sorted(used)]
    graph.CopyFrom(make_graph(nodes, graph.name, graph.input, graph.output, kept))
    return model


def _measure(model: onnx.ModelProto, sample: Pixels) -> tuple[dict[str, float], dict[str, Array]]:
    """Give the peak after each ReLU or shortcut, and the means of each feature map's channels."""
    nodes, active = model.graph.node, set()
    for node in nodes:
        if node.op_type == "Relu" or (node.op_type == "Add" and node.input[0] in active):
            active.add(node.output[0])
    read = {node.input[0] for node in nodes if node.op_type == "Conv"}
    maps = run_once(model.SerializeToString(), sample[None], active | read)
    peaks = {name: max(float(maps[name].max()), 1e-3) for name in active}
    # A shortcut adds whole numbers, so both terms must be on the scale of their sum.
    for node in reversed(nodes):
        if node.op_type == "Add" and node.output[0] in peaks:
            peaks |= dict.fromkeys(node.input, peaks[node.output[0]])
    return peaks, {name: values.mean((0, 2, 3)) for name, values in maps.items()}


def _whole_weights(weights: Array, bias: Array, mean_input: Array) -> tuple[Array, Array, Array]:
    """Round a convolution's weights. Give them, each filter's step, and the corrected bias."""
    fraction, exponent = np.frexp(np.abs(weights).max((1, 2, 3)).clip(1e-4) / (MOST_WEIGHT - 1))
    unit = 2.0 ** (exponent - STEP_BITS)
    step = np.ceil(fraction * 2**STEP_BITS) * unit
    exact = (weights / step[:, None, None, None]).reshape(*weights.shape[:2], -1)
    # Error diffusion: neighbouring pixels are alike, so errors within a kernel should cancel.
    whole = np.diff(exact.cumsum(2).round(), prepend=0)
    bias = bias + (exact - whole).sum(2) @ mean_input * step
    # Half a unit off the grid, so that no sum is a tie for the rounding that follows.
    bias = (np.floor(bias / unit) + 0.5) * unit
    return whole.reshape(weights.shape).astype(np.int8), step.astype("f4"), bias.astype("f4")
