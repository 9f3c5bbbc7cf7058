"""`TorchModel`, the base class of models that define only a PyTorch network."""

from collections.abc import Iterator

import numpy as np
import torch

from dyckbench.model import Batch, Context, Examples
from dyckbench.training.augmentation import append_closers
from dyckbench.training.decoding import complete_stepwise
from dyckbench.training.kernels.operators import use_cpu_kernels
from dyckbench.training.network_checks import NetworkChecker
from dyckbench.training.readout import ReadOut
from dyckbench.training.row_lengths import support_all_lengths
from dyckbench.training.teacher_forcing import NonCausalError, complete_teacher_forced
from dyckbench.training.trained_model import TrainedModel, at_last_token

_CHUNKS_PER_BATCH = 4
"""Inference calls the network on parts of a batch, which need less padding and keep the activations in the cache."""


class TorchModel(TrainedModel):
    """A model that adds a read-out to `network`, trains both to predict tags, and supports every task.

    A subclass must define `network`. On the text track, the tag of a token is the next token.

    The network may also define:

    - `step(tokens, state) -> (features, state)`, which continues from `state` (initially None) with more tokens of
      shape (batch, time), so that `complete` need not process the whole row again for each symbol;
    - `encode(tokens, lengths)`, which returns the states for `equivalence`, shape (batch, width), to be used instead
      of the last token's features.
    """

    batch_tokens = 32_768
    every_rung = True
    closers: bool = True
    """Whether to append its closers to each training row."""

    def __init_subclass__(cls) -> None:
        """Turn `every_rung` off by default if the subclass overrides a method that teacher forcing would bypass."""
        super().__init_subclass__()
        if cls._overrides_any("complete", "tag_all", "tag_last") and "every_rung" not in vars(cls):
            cls.every_rung = False

    def network(self, symbols: int) -> torch.nn.Module:
        """Create the network. A subclass must define this method.

        Args:
            symbols: The number of token ids, including the padding id 0.

        Returns:
            A causal module that maps token ids of shape (batch, time) to features of shape (batch, time, features).
        """
        raise NotImplementedError

    def check_network(self, network: torch.nn.Module) -> None:
        """Check an untrained network on a few short rows.

        Args:
            network: The module that the method `network` returned.

        Raises:
            ContractError: If its output is malformed or depends on later tokens or other rows, or if its `step`
                disagrees with its `forward`.
        """
        checker = NetworkChecker(network, self.context.language)
        checker.require_causal()
        if hasattr(network, "step"):
            checker.require_consistent_step()

    def build(self) -> torch.nn.Module:
        """Create and check the network, and add a read-out.

        Returns:
            A module with the children `network` and `read_out`.

        Raises:
            ContractError: If the network fails `check_network` or cannot process the longest row.
        """
        language = self.context.language
        network = self.network(language.symbols)
        if padding := support_all_lengths(network, language, self.max_length):
            self.context.notes["padding"] = f"rows are padded to {padding}, which the network requires"
        self.check_network(network)
        features = NetworkChecker(network, language).features
        read_out = ReadOut(features.shape[-1], language).to(torch.promote_types(features.dtype, torch.float32))
        return torch.nn.ModuleDict({"network": network, "read_out": read_out})

    def features(self, batch: Batch) -> torch.Tensor:
        """Run the network.

        Args:
            batch: The input rows.

        Returns:
            The features, shape (rows, time, features).
        """
        return self.module.network(self.tensor(batch.tokens))

    def rows_and_targets(self, batch: Examples) -> tuple[Batch, torch.Tensor]:
        """Build the inputs and targets of a training step.

        Args:
            batch: Labelled rows.

        Returns:
            The input rows and their tag ids, shape (rows, time). If `closers` is set, each Dyck prefix is followed by
            as many of its closers as the split's limit and `max_length` allow.
        """
        self.context.notes.pop("closers", None)
        if not self.closers or batch.language.end_id is None:
            return batch, self.tensor(batch.tag_ids)
        tokens, tags = append_closers(batch, self.context.split, self.max_length)
        return Batch(batch.language.decode(tokens), batch.language), self.tensor(tags)

    def loss(self, batch: Examples, progress: float) -> torch.Tensor:
        """Compute the cross-entropy of the tags that `rows_and_targets` returns.

        Args:
            batch: Labelled rows of equal length.
            progress: The fraction of training that is complete, from 0 to 1. Only overrides use it.

        Returns:
            The mean loss per token, as a scalar tensor.
        """
        rows, tags = self.rows_and_targets(batch)
        return self.module.read_out.loss(self.features(rows), tags)

    def fit(self, examples: Examples, validation: Examples, context: Context) -> None:
        """Build and train the module, noting in `context.notes` if an overridden `loss` ignores `closers`.

        Args:
            examples: The training rows.
            validation: The rows for the validation loss and early stopping.
            context: The context of the fit.

        Raises:
            ContractError: If the network fails `check_network` or cannot process the longest row, or if the loss
                is not finite.
            UsageError: If an option would have no effect or is not supported on this track.
        """
        if self.closers and context.language.end_id is not None and self._overrides_any("loss"):
            context.notes["closers"] = "not used, since the model's own loss does not ask for them"
        super().fit(examples, validation, context)

    def states(self, batch: Batch) -> torch.Tensor:
        """Compute the states for the `equivalence` task and the equivalence loss.

        Args:
            batch: The input rows.

        Returns:
            The output of the network's `encode` if it has one, otherwise the last token's features; shape
            (rows, width).
        """
        if hasattr(self.module.network, "encode"):
            return self.module.network.encode(self.tensor(batch.tokens), self.tensor(batch.lengths))
        return at_last_token(self.features(batch), self.tensor(batch.lengths))

    @torch.inference_mode()
    @use_cpu_kernels()
    def encode_positions(self, batch: Batch) -> np.ndarray:
        """Compute the state after every token, in one pass unless the network or a subclass redefines the state.

        Args:
            batch: The input rows.

        Returns:
            Float64 states of shape (rows, time, width), with 0 after the end of a row.
        """
        if hasattr(self.module.network, "encode") or self._overrides_any("states", "encode") or not len(batch):
            return super().encode_positions(batch)
        states = _concatenate_rows([self.features(chunk).double() for chunk in self._iter_chunks(batch)])
        states[batch.tokens == 0] = 0
        return states

    @torch.inference_mode()
    @use_cpu_kernels()
    def tag_all(self, batch: Batch) -> list[str]:
        """Predict the tag after every token.

        Args:
            batch: The input rows.

        Returns:
            For each row, a string with one tag per token.
        """
        ids = _concatenate_rows([self.module.read_out(self.features(chunk)) for chunk in self._iter_chunks(batch)])
        return self.context.language.decode(ids, batch.lengths)

    @torch.inference_mode()
    @use_cpu_kernels()
    def logits(self, batch: Batch) -> np.ndarray:
        """Compute the next-token logits for the text track.

        Args:
            batch: The input rows.

        Returns:
            The logits, shape (rows, time, symbols); float16 if the network computes in half precision.
        """
        chunks = []
        for features in map(self.features, self._iter_chunks(batch)):
            logits = self.module.read_out.logits(features)
            # The causality check chooses its tolerance from the dtype of the logits.
            chunks.append(logits.half() if features.dtype.itemsize < 4 else logits)
        return _concatenate_rows(chunks)

    def predict_next(self, batch: Batch) -> list[str]:
        """Predict the next symbol of aⁿbⁿ after every token.

        Args:
            batch: The input rows.

        Returns:
            For each row, a string with one `a` or `b` per token.
        """
        return self.tag_all(batch)

    @torch.inference_mode()
    @use_cpu_kernels()
    def complete(self, batch: Batch) -> list[str]:
        """Complete each prefix by greedy decoding, using the network's `step` where possible.

        Args:
            batch: The prefixes.

        Returns:
            For each prefix, the predicted closers, followed by `$` if the model ended the completion.
        """
        can_step = hasattr(self.module.network, "step") and not self._overrides_any("features", "tag_all", "tag_last")
        if not can_step or self.max_length is not None:
            return super().complete(batch)
        tokens, lengths = self.tensor(batch.tokens), self.tensor(batch.lengths)
        return complete_stepwise(self.module.network.step, self.module.read_out, tokens, lengths, batch.language)

    @torch.inference_mode()
    @use_cpu_kernels()
    def complete_until_wrong(self, batch: Batch) -> list[str]:
        """Complete each prefix by teacher forcing, which scores the same as `complete` in one pass.

        The `completion` task calls this method. It falls back to `complete` if the trained network is not causal, or
        if the subclass overrides `complete`, `tag_all` or `tag_last`.

        Args:
            batch: The prefixes.

        Returns:
            For each prefix, the output of `complete`, at least up to and including its first error.
        """
        if not self._looks_ahead and not self._overrides_any("complete", "tag_all", "tag_last"):
            read_out, max_tokens = self.module.read_out, self.batch_tokens // _CHUNKS_PER_BATCH
            try:
                return complete_teacher_forced(self.features, read_out, batch, self.max_length, max_tokens)
            except NonCausalError:
                self._looks_ahead, self.every_rung = True, False
        return self.complete(batch)

    def _iter_chunks(self, batch: Batch) -> Iterator[Batch]:
        """Split `batch` into consecutive rows for one call of the network each. An empty batch is yielded as it is."""
        row_count = max(1, self.batch_tokens // _CHUNKS_PER_BATCH // int(batch.lengths.max(initial=1)))
        if len(batch) <= row_count:
            yield batch
            return
        for start in range(0, len(batch), row_count):
            yield Batch(batch._rows.take(slice(start, start + row_count)), batch.language)

    @classmethod
    def _overrides_any(cls, *methods: str) -> bool:
        return any(getattr(cls, method) is not getattr(TorchModel, method) for method in methods)


def _concatenate_rows(chunks: list[torch.Tensor]) -> np.ndarray:
    """Concatenate tensors of shape (rows, time, ...) into an array, right-padding the time axis with zeros."""
    length, arrays = max(chunk.shape[1] for chunk in chunks), [chunk.cpu().numpy() for chunk in chunks]
    return np.concatenate(
        [np.pad(array, [(0, 0), (0, length - array.shape[1]), *[(0, 0)] * (array.ndim - 2)]) for array in arrays]
    )
