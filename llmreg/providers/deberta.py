"""The forward pass of a DeBERTa-v3-xsmall classifier in NumPy, which spares users the install of PyTorch.

The network is described in https://arxiv.org/abs/2006.03654. Names in quotes are those of the weights in its file.
"""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy
from safetensors.numpy import load_file
from threadpoolctl import threadpool_limits

Array: TypeAlias = Any

# From the model's config.json.
_LAYERS, _HEADS, _HEAD_SIZE = 12, 6, 64
_BUCKETS, _MAX_DISTANCE = 256, 512
_EPSILON = 1e-7

_TOKENS_AT_ONCE = 512  # enough for fast matrix products, and few enough to stay in the processor's cache


class Classifier:
    def __init__(self, weights: dict[str, Array]) -> None:
        self._weights = {name.removeprefix("deberta."): value for name, value in weights.items()}
        distances = self._normalise("encoder.LayerNorm", self._weights["encoder.rel_embeddings.weight"])
        self._distances = [self._queries_and_keys(f"encoder.layer.{n}", distances) for n in range(_LAYERS)]

    def classify(self, sequences: list[list[int]]) -> list[Array]:
        """The probability of each class, for each sequence of tokens."""
        size = max(1, _TOKENS_AT_ONCE // max(map(len, sequences)))
        groups = [sequences[at : at + size] for at in range(0, len(sequences), size)]
        # NumPy's own threads spin while they wait for each other, which is very slow on a busy machine.
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(os.cpu_count()) as pool:
            return [row for rows in pool.map(self._forward, groups) for row in rows]

    def _forward(self, sequences: list[list[int]]) -> Array:
        # The sequences lie end to end, with no padding. Only attention has to keep them apart.
        bounds = [0, *accumulate(map(len, sequences))]
        states = self._weights["embeddings.word_embeddings.weight"][numpy.concatenate(sequences)]
        states = self._normalise("embeddings.LayerNorm", states)
        for number, distances in enumerate(self._distances):
            layer = f"encoder.layer.{number}"
            queries, keys = self._queries_and_keys(layer, states)
            values = _by_head(self._linear(f"{layer}.attention.self.value_proj", states))
            spans = (slice(start, end) for start, end in pairwise(bounds))
            attended = [_attend(queries[:, span], keys[:, span], values[:, span], *distances) for span in spans]
            states = self._add(f"{layer}.attention.output", numpy.concatenate(attended), states)
            widened = _gelu(self._linear(f"{layer}.intermediate.dense", states))
            states = self._add(f"{layer}.output", widened, states)
        pooled = _gelu(self._linear("pooler.dense", states[bounds[:-1]]))
        return _softmax(self._linear("classifier", pooled))

    def _queries_and_keys(self, layer: str, states: Array) -> tuple[Array, Array]:
        queries = self._linear(f"{layer}.attention.self.query_proj", states)
        keys = self._linear(f"{layer}.attention.self.key_proj", states)
        return _by_head(queries), _by_head(keys)

    def _add(self, name: str, update: Array, states: Array) -> Array:
        return self._normalise(f"{name}.LayerNorm", self._linear(f"{name}.dense", update) + states)

    def _linear(self, name: str, states: Array) -> Array:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalise(self, name: str, states: Array) -> Array:
        centred = states - states.mean(axis=-1, keepdims=True)
        spread = numpy.sqrt((centred * centred).mean(axis=-1, keepdims=True) + _EPSILON)
        return centred / spread * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]


@cache
def load(path: str) -> Classifier:
    with threadpool_limits(1, "blas"):
        return Classifier(load_file(path))


def _by_head(states: Array) -> Array:
    return states.reshape(-1, _HEADS, _HEAD_SIZE).swapaxes(0, 1)


def _attend(queries: Array, keys: Array, values: Array, distance_queries: Array, distance_keys: Array) -> Array:
    """A score has three terms: token against token, token against distance, and distance against token."""
    length = queries.shape[1]
    positions = numpy.arange(length)
    buckets = _buckets(positions[:, None] - positions)
    used = slice(buckets.min(), buckets.max() + 1)
    buckets -= used.start
    scores = queries @ keys.mT
    scores += (queries @ distance_keys[:, used].mT)[:, positions[:, None], buckets]
    scores += (keys @ distance_queries[:, used].mT)[:, positions, buckets]
    attended = _softmax(scores / math.sqrt(3 * _HEAD_SIZE)) @ values
    return attended.swapaxes(0, 1).reshape(length, -1)


def _buckets(distances: Array) -> Array:
    """Each short distance has an embedding of its own. Long ones share theirs, on a logarithmic scale."""
    near = _BUCKETS // 2
    if len(distances) > near:
        sizes = numpy.abs(distances)
        growth = numpy.log(numpy.maximum(sizes, near) / near) / math.log((_MAX_DISTANCE - 1) / near)
        distances = numpy.sign(distances) * (numpy.minimum(sizes, near) + numpy.ceil(growth * (near - 1)).astype(int))
    return numpy.clip(distances + _BUCKETS, 0, 2 * _BUCKETS - 1)


def _softmax(scores: Array) -> Array:
    powers = numpy.exp(scores - scores.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def _gelu(x: Array) -> Array:
    """The usual approximation by tanh (https://arxiv.org/abs/1606.08415), since NumPy has no error function."""
    return 0.5 * x * (1 + numpy.tanh(math.sqrt(2 / math.pi) * x * (1 + 0.044715 * x * x)))
