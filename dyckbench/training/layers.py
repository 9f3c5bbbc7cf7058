"""The building blocks that layered networks share."""

from torch import Tensor, nn


def split_heads(vectors: Tensor, heads: int, chunks: int) -> tuple[Tensor, ...]:
    """Split a projection into chunks, such as queries, keys and values, and each chunk into heads.

    Args:
        vectors: Shape (batch, time, chunks × heads × head width).
        heads: The number of heads.
        chunks: The number of tensors to return.

    Returns:
        `chunks` views of shape (batch, heads, time, head width).
    """
    parts = vectors.chunk(chunks, -1) if chunks > 1 else [vectors]
    return tuple(part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in parts)


def join_heads(vectors: Tensor) -> Tensor:
    """Concatenate the outputs of all heads.

    Args:
        vectors: Shape (batch, heads, time, head width).

    Returns:
        Shape (batch, time, heads × head width).
    """
    return vectors.transpose(1, 2).flatten(2)


def build_feed_forward(width: int, hidden_width: int, activation: nn.Module) -> nn.Module:
    """Create a pre-norm feed-forward network with one hidden layer.

    Args:
        width: The width of its input and output.
        hidden_width: The width of its hidden layer.
        activation: The hidden layer's activation function.

    Returns:
        A module from (..., width) to the same shape.
    """
    return nn.Sequential(
        nn.LayerNorm(width), nn.Linear(width, hidden_width), activation, nn.Linear(hidden_width, width)
    )


class CausalAttention(nn.Module):
    """Multi-head causal self-attention without a position encoding.

    Args:
        width: The width of its input and output.
        heads: The number of heads, which must divide `width`.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)

    def forward(self, inputs: Tensor) -> Tensor:
        """Attend from each position to itself and all earlier positions.

        Args:
            inputs: Shape (batch, time, width).

        Returns:
            Shape (batch, time, width).
        """
        queries, keys, values = split_heads(self.project(inputs), self.heads, 3)
        return self.merge(join_heads(nn.functional.scaled_dot_product_attention(queries, keys, values, is_causal=True)))
