"""Tests of `encode_positions`, which must agree with `encode` on every prefix of a row."""

import numpy as np
import pytest
import torch

import dyckbench
from dyckbench.training import TorchModel
from dyckbench_baselines.oracle import Oracle


class CumulativeNetwork(torch.nn.Embedding):
    def forward(self, tokens):
        return super().forward(tokens).cumsum(dim=1)


class NetworkWithEncode(CumulativeNetwork):
    def encode(self, tokens, lengths):
        return torch.stack([lengths, tokens.sum(dim=1)], dim=1)


def build_torch_model(network_class):
    class SmallModel(TorchModel):
        batch_tokens = 10

        def network(self, symbols):
            return network_class(symbols, 3)

    model = SmallModel()
    model.module = model.build().eval()
    return model


@pytest.mark.parametrize("network_class", [None, CumulativeNetwork, NetworkWithEncode])
def test_position_states_match_encode_of_each_prefix(network_class):
    model, rows = build_torch_model(network_class) if network_class else Oracle(), ["[<", "<[]>[", "["]
    states = model.encode_positions(dyckbench.Batch(rows))
    assert states.shape[:2] == (3, 5)
    for row, row_states in zip(rows, states, strict=True):
        expected = model.encode(dyckbench.Batch([row[: end + 1] for end in range(len(row))]))
        assert np.allclose(row_states[: len(row)], expected)
        assert not row_states[len(row) :].any()


def test_model_without_encode_is_rejected():
    with pytest.raises(dyckbench.UsageError, match="does not define encode"):
        dyckbench.Model().encode_positions(dyckbench.Batch(["["]))


def test_chunked_batch_gives_each_row_its_own_tags_and_logits():
    model, rows = build_torch_model(CumulativeNetwork), ["[<", "<[]>[", "[", "[[]"]
    tags, logits = model.tag_all(dyckbench.Batch(rows)), model.logits(dyckbench.Batch(rows))
    assert logits.shape[:2] == (4, 5)
    for row, row_tags, row_logits in zip(rows, tags, logits, strict=True):
        assert [row_tags] == model.tag_all(dyckbench.Batch([row]))
        assert np.allclose(row_logits[: len(row)], model.logits(dyckbench.Batch([row]))[0])
