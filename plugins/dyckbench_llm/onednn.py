"""Linear layers that run on oneDNN.

On x86, torch multiplies matrices with MKL, which is half as fast as oneDNN on AMD processors.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

_MAX_PACKED_PARAMETERS = 500_000_000
"""Up to this size, a second copy of each weight is kept in oneDNN's layout, to which every call would convert it."""
_TYPICAL_ROW_COUNT = 32


def enable_onednn(network: Any) -> None:
    """Patch the linear layers of a CPU `network` in place, to call the oneDNN operator that `torch.compile` emits.

    Nothing changes unless the network is float32 and torch was built with both MKL and oneDNN.
    """
    if network.dtype == torch.float32 and torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available():
        packs_weights = network.num_parameters() <= _MAX_PACKED_PARAMETERS
        for layer in network.modules():
            if type(layer) is Conv1D:  # GPT-2's linear layer, whose weight is stored transposed
                layer.weight.data = layer.weight.data.T.contiguous().T
            if type(layer) in (torch.nn.Linear, Conv1D):
                # The cache is keyed by the parameter's identity, because a layer's weight may be replaced.
                prepare = lru_cache(maxsize=1)(partial(_prepare_weight, type(layer) is Conv1D, packs_weights))
                layer.forward = partial(_apply_linear, layer, prepare)


def _prepare_weight(is_transposed: bool, packs: bool, weight: torch.Tensor) -> torch.Tensor:
    matrix = weight.data.T if is_transposed else weight.data
    return torch.ops.mkldnn._reorder_linear_weight(matrix, _TYPICAL_ROW_COUNT) if packs else matrix


def _apply_linear(layer: Any, prepare: Callable[[torch.Tensor], torch.Tensor], inputs: torch.Tensor) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, prepare(layer.weight), layer.bias, "none", [], "")
