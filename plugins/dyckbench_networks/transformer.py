"""The `transformer` model: a causal Transformer with a choice of position encodings."""

from typing import Literal

import torch
from torch import Tensor, nn

from dyckbench.training import LayeredModel, build_feed_forward, join_heads, split_heads

PositionEncoding = Literal["none", "sinusoidal", "rotary", "alibi"]
type Cache = tuple[Tensor, Tensor]
"""One layer's (batch, heads, time, head width) keys and values."""


def compute_angles(position_ids: Tensor, width: int) -> Tensor:
    """Return the (time, width / 2) angles of (time,) `position_ids`, at wavelengths from 2π to 10,000 × 2π."""
    return position_ids[:, None] * 10_000 ** (-torch.arange(0, width, 2, device=position_ids.device) / width)


def rotate_pairs(vectors: Tensor, rotations: Tensor) -> Tensor:
    """Rotate each coordinate pair of (…, time, width) `vectors` by the complex (…, time, width / 2) `rotations`."""
    return torch.view_as_real(torch.view_as_complex(vectors.unflatten(-1, (-1, 2))) * rotations).flatten(-2)


class Block(nn.Module):
    """A pre-norm Transformer block: causal self-attention and a feed-forward network."""

    def __init__(self, width: int, heads: int, positions: PositionEncoding) -> None:
        super().__init__()
        self.heads, self.positions = heads, positions
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.feed_forward = build_feed_forward(width, 4 * width, nn.GELU())

    def forward(self, hidden: Tensor, position_ids: Tensor, cache: Cache | None) -> tuple[Tensor, Cache]:
        """Return the new (batch, time, width) hidden states at (time,) `position_ids`, and the extended cache."""
        queries, keys, values = split_heads(self.project(hidden), self.heads, 3)
        if self.positions == "rotary":
            rotations = torch.exp(1j * compute_angles(position_ids, keys.shape[-1]))
            queries, keys = rotate_pairs(queries, rotations), rotate_pairs(keys, rotations)
        if cache is not None:
            keys, values = torch.cat([cache[0], keys], dim=2), torch.cat([cache[1], values], dim=2)
        # `is_causal` is faster than an explicit mask, but assumes that the first query is at position 0.
        bias = None if cache is None and self.positions != "alibi" else self._build_bias(position_ids, keys.shape[2])
        outputs = nn.functional.scaled_dot_product_attention(queries, keys, values, bias, is_causal=bias is None)
        hidden = hidden + self.merge(join_heads(outputs))
        return hidden + self.feed_forward(hidden), (keys, values)

    def _build_bias(self, position_ids: Tensor, key_count: int) -> Tensor:
        """Return the (1, heads, queries, keys) attention bias: a causal mask, plus ALiBi's penalty if selected."""
        offsets = position_ids[:, None] - torch.arange(key_count, device=position_ids.device)
        slopes = 2 ** (-8 * torch.arange(1, self.heads + 1, device=position_ids.device) / self.heads)
        bias = -slopes[None, :, None, None] * (self.positions == "alibi") * offsets
        return bias.masked_fill_(offsets < 0, -torch.inf)


class Decoder(nn.Module):
    """A decoder-only Transformer with a start token and a key-value cache."""

    def __init__(self, vocab_size: int, width: int, layers: int, heads: int, positions: PositionEncoding) -> None:
        super().__init__()
        self.positions = positions
        self.embed = nn.Embedding(vocab_size, width)
        self.blocks = nn.ModuleList(Block(width, heads, positions) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor) -> Tensor:
        """Return the (batch, time, width) features of (batch, time) `tokens`."""
        return self.step(tokens, None)[0]

    def step(self, tokens: Tensor, caches: list[Cache] | None) -> tuple[Tensor, list[Cache]]:
        """Return the features of `tokens`, continuing from `caches` (None at first), and each block's new cache."""
        length, past_length = tokens.shape[1], caches[0][0].shape[2] if caches else 0
        if not caches:
            # The padding id is the start token. Without one, attention cannot distinguish `[` from `[[[`.
            tokens = nn.functional.pad(tokens, (1, 0))
        position_ids = torch.arange(past_length, past_length + tokens.shape[1], device=tokens.device)
        hidden, new_caches = self.embed(tokens), []
        if self.positions == "sinusoidal":
            angles = compute_angles(position_ids, hidden.shape[-1])
            hidden = hidden + torch.cat([angles.sin(), angles.cos()], dim=-1)
        for layer, block in enumerate(self.blocks):
            hidden, cache = block(hidden, position_ids, caches[layer] if caches else None)
            new_caches.append(cache)
        return self.norm(hidden[:, -length:]), new_caches


class Transformer(LayeredModel):
    """A causal pre-norm Transformer."""

    name = "transformer"
    positions: PositionEncoding = "none"
    heads = 4
    _head_width_multiple = 2
    examples = 48_000
    learning_rate = 0.02
    curriculum = 0.7

    def network(self, symbols: int) -> nn.Module:
        """Return a new network for a vocabulary of `symbols` ids."""
        return Decoder(symbols, self.width, self.layers, self.heads, self.positions)
