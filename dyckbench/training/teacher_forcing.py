"""Single-pass completion by teacher forcing.

Greedy decoding of a causal network yields the expected closers if and only if the network predicts each of them from
the preceding ones, so one forward pass over the completed row can replace one pass per closer.
"""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from dyckbench.languages.dyck import label_prefixes
from dyckbench.languages.language import Language
from dyckbench.model import Batch
from dyckbench.training.precision import get_tolerance
from dyckbench.training.readout import ReadOut

_CHECKED_FRACTION, _MIN_CHECKED_ROWS = 1 / 8, 32


class NonCausalError(Exception):
    """Raised when a network's output depends on later tokens, which invalidates teacher forcing."""


class _Outputs(NamedTuple):
    """A network's outputs for some rows, right-padded with zeros."""

    ids: torch.Tensor
    """The predicted symbols, shape (rows, time)."""
    logits: torch.Tensor
    """Shape (rows, time, classes)."""
    tolerance: float
    """The relative rounding error that the dtype of the features allows."""


def complete_teacher_forced(
    forward: Callable[[Batch], torch.Tensor], read_out: ReadOut, batch: Batch, max_length: int | None, max_tokens: int
) -> list[str]:
    """Return the symbols that greedy decoding yields for each row, up to and including its first error.

    The network's input contains the answers, so a sample of the rows is also evaluated truncated, and the logits must
    agree. Correct rows are sampled first, since those are the rows on which a network can have gained by looking ahead.

    Args:
        forward: Maps a batch to its features, shape (rows, time, width).
        read_out: Maps features to symbols.
        batch: The prefixes to complete.
        max_length: The maximum length of an input row, or None for no limit.
        max_tokens: The maximum number of tokens per call of `forward`, padding included.

    Raises:
        NonCausalError: If truncating a row changes the network's output.
    """
    if not len(batch):
        return []
    language, prefix_lengths = batch.language, batch.lengths.tolist()
    completions = label_prefixes(batch.strings, language)["completion"].to_pylist()
    inputs = [(prefix + text[:-1])[:max_length] for prefix, text in zip(batch.strings, completions, strict=True)]
    outputs = _run_network(forward, read_out, inputs, language, max_tokens)
    tags = language.decode(outputs.ids.cpu().numpy(), np.array(list(map(len, inputs))))
    answers = [
        _truncate_after_error(text[length - 1 :], completion)
        for text, length, completion in zip(tags, prefix_lengths, completions, strict=True)
    ]

    order = sorted(
        range(len(batch)), key=lambda row: (answers[row] != completions[row], zlib.crc32(inputs[row].encode()))
    )
    checked = order[: max(_MIN_CHECKED_ROWS, round(_CHECKED_FRACTION * len(batch)))]
    truncated = [_truncate_closers(inputs[row], prefix_lengths[row]) for row in checked]
    expected = _run_network(forward, read_out, truncated, language, max_tokens)
    _require_same_logits(outputs.logits[checked], expected, list(map(len, truncated)))
    return answers


def _run_network(
    forward: Callable[[Batch], torch.Tensor], read_out: ReadOut, rows: list[str], language: Language, max_tokens: int
) -> _Outputs:
    """Run `forward` on groups of `rows` of similar length, and return the outputs in the order of `rows`."""
    order = sorted(range(len(rows)), key=lambda row: -len(rows[row]))
    width, start, ids, logits = len(rows[order[0]]), 0, [], []
    while start < len(rows):
        group = order[start : start + max(1, max_tokens // len(rows[order[start]]))]
        features = forward(Batch([rows[row] for row in group], language))
        group_logits, padding = read_out.logits(features), (0, width - features.shape[1])
        ids.append(torch.nn.functional.pad(read_out.select_ids(group_logits), padding))
        logits.append(torch.nn.functional.pad(group_logits, (0, 0, *padding)))
        start += len(group)
    inverse = np.argsort(order).tolist()
    return _Outputs(torch.cat(ids)[inverse], torch.cat(logits)[inverse], get_tolerance(features))


def _truncate_closers(row: str, prefix_length: int) -> str:
    """Remove some appended closers. Half of the rows lose only the last one, so that every position is compared."""
    row_hash, closer_count = zlib.crc32(row.encode()), len(row) - prefix_length
    if closer_count <= 0:
        return row
    return row[: -1 - (row_hash // 2 % closer_count if row_hash % 2 else 0)]


def _require_same_logits(full_logits: torch.Tensor, truncated: _Outputs, lengths: list[int]) -> None:
    """Raise `NonCausalError` unless the logits of full and truncated rows agree on their first `lengths` tokens."""
    ends = torch.tensor(lengths, device=full_logits.device)[:, None]
    positions = torch.arange(1, max(lengths) + 1, device=full_logits.device)
    logits = full_logits[:, : max(lengths)], truncated.logits
    actual, expected = (values[positions <= ends] for values in logits)
    is_close = (actual - expected).abs().max() <= truncated.tolerance * expected.abs().max()
    # A leak within the tolerance could still change the argmax, so the last predictions must be equal as well.
    if not (is_close and torch.equal(*(values[positions == ends].argmax(-1) for values in logits))):
        raise NonCausalError


def _truncate_after_error(actual: str, expected: str) -> str:
    mismatch = next((index for index, symbol in enumerate(actual) if symbol != expected[index]), None)
    if mismatch is not None:
        return actual[: mismatch + 1]
    return actual if actual == expected else actual + "?"  # `max_length` prevented the next prediction
