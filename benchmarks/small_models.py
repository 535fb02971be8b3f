"""What an embedded engineer would try instead: an int8 MLP, an int8 1-D CNN and emlearn's random forest.

Each is trained on int16 features by (sample, frame, feature), and becomes C that defines
`int classify(const int16_t *features)`.
"""

from dataclasses import dataclass

import emlearn
import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier

from neurosnn.export.text import c_list

Features = NDArray[np.int16]
EPOCHS, BATCH = 200, 32
SHIFT = 16


@dataclass(frozen=True)
class Convolution:
    """Over frames. A dense layer is one as wide as its input."""

    filters: int
    width: int
    stride: int = 1


class Network(torch.nn.Module):
    """Hidden layers with ReLU, and a last layer whose outputs are summed over frames."""

    def __init__(self, channels: int, layers: list[Convolution]) -> None:
        super().__init__()
        sources = [channels, *(layer.filters for layer in layers)]
        self.layers = torch.nn.ModuleList(
            torch.nn.Conv1d(count, layer.filters, layer.width, layer.stride)
            for count, layer in zip(sources, layers, strict=False)
        )

    def activations(self, values: torch.Tensor) -> list[torch.Tensor]:
        found = [values]
        for layer in self.layers[:-1]:
            found.append(layer(found[-1]).relu())
        return [*found, self.layers[-1](found[-1])]

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return self.activations(values)[-1].mean(dim=2)


def _trained(values: torch.Tensor, labels: NDArray[np.intp], layers: list[Convolution], seed: int) -> Network:
    torch.manual_seed(seed)
    network, targets = Network(values.shape[1], layers), torch.as_tensor(labels)
    optimizer = torch.optim.Adam(network.parameters(), 3e-3, weight_decay=1e-4)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(values)).split(BATCH):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(values[rows]), targets[rows]).backward()
            optimizer.step()
    return network


def _layer_c(number: int, layer: torch.nn.Conv1d, frames: int, units: list[float], is_last: bool) -> tuple[str, str]:
    """(its arrays, its statements). `units` are the real values of one count of its input and of its output."""
    weights = layer.weight.detach().numpy().transpose(0, 2, 1)
    weight_unit, (filters, width, channels) = np.abs(weights).max() / 127, weights.shape
    biases = np.rint(layer.bias.detach().numpy() / (weight_unit * units[0])).astype(int)
    arrays = f"""
        static const int8_t weights{number}[] = {{{c_list(np.rint(weights / weight_unit).astype(int))}}};
        static const int32_t biases{number}[] = {{{c_list(biases)}}};
        static {f"int32_t scores[{filters}]" if is_last else f"int8_t values{number + 1}[{frames * filters}]"};
    """
    rescale = f"sum = sum * {round(weight_unit * units[0] / units[1] * 2**SHIFT)} >> {SHIFT};"
    keep = f"{rescale} values{number + 1}[frame * {filters} + out] = sum < 0 ? 0 : sum > 127 ? 127 : sum;"
    statements = f"""
        for (int frame = 0; frame < {frames}; frame++)
            for (int out = 0; out < {filters}; out++) {{
                const int8_t *in = values{number} + frame * {layer.stride[0] * channels};
                const int8_t *weight = weights{number} + out * {width * channels};
                int32_t sum = biases{number}[out];
                for (int at = 0; at < {width * channels}; at++) sum += in[at] * weight[at];
                {"scores[out] = frame ? scores[out] + sum : sum;" if is_last else keep}
            }}
    """
    return arrays, statements


def _int8_c(features: Features, labels: NDArray[np.intp], hidden: list[Convolution], seed: int) -> str:
    input_unit, classes = 3 / 128, int(labels.max()) + 1
    values = torch.as_tensor((features >> 8) * input_unit, dtype=torch.float32).transpose(1, 2)
    network = _trained(values, labels, [*hidden, Convolution(classes, 1)], seed)
    outputs = [found.detach() for found in network.activations(values)[1:]]
    units = [input_unit, *(float(found.max()) / 127 for found in outputs)]
    parts = [
        _layer_c(number, layer, found.shape[2], units[number : number + 2], number == len(hidden))
        for number, (layer, found) in enumerate(zip(network.layers, outputs, strict=True))
    ]
    return f"""
        #include <stdint.h>
        static int8_t values0[{features[0].size}];
        {"".join(arrays for arrays, _ in parts)}
        int classify(const int16_t *features)
        {{
            int best = 0;
            for (int at = 0; at < {features[0].size}; at++) values0[at] = features[at] >> 8;
            {"".join(statements for _, statements in parts)}
            for (int out = 1; out < {classes}; out++)
                if (scores[out] > scores[best]) best = out;
            return best;
        }}
    """


def mlp_c(features: Features, labels: NDArray[np.intp], seed: int) -> str:
    return _int8_c(features, labels, [Convolution(32, features.shape[1])], seed)


def cnn_c(features: Features, labels: NDArray[np.intp], seed: int) -> str:
    return _int8_c(features, labels, [Convolution(16, 5, 2), Convolution(16, 5, 2)], seed)


def forest_c(features: Features, labels: NDArray[np.intp], seed: int) -> str:
    forest = RandomForestClassifier(20, random_state=seed).fit(features.reshape(len(features), -1), labels)
    trees = emlearn.convert(forest, method="inline", dtype="int16_t").save(name="forest", include_proba=False)
    return f"""
        #include <stdint.h>
        {trees}
        int classify(const int16_t *features)
        {{
            return forest_predict(features, {features[0].size});
        }}
    """
