"""The training loop that all PyTorch models share."""

import copy
import inspect
import math
from collections.abc import Callable
from functools import partial
from itertools import islice

import numpy as np
import torch

from dyckbench.errors import DivergenceError, UsageError
from dyckbench.languages.language import ANBN
from dyckbench.model import Batch, Context, Examples
from dyckbench.training import batches
from dyckbench.training.checkpoint import Checkpoint, TrainerState
from dyckbench.training.equivalence import EquivalenceLoss
from dyckbench.training.kernels.operators import use_cpu_kernels
from dyckbench.training.module_state import get_state, load_state
from dyckbench.training.optimizer import WhitenedAdam
from dyckbench.training.recipe import Recipe

type LossFunction = Callable[[Examples, float], torch.Tensor]

_QUICK_STEPS = 100
_DEFAULT_CHECKS = 10
_MAX_CURVE_ROWS = 500


@use_cpu_kernels()
def train(
    module: torch.nn.Module,
    loss: LossFunction,
    examples: Examples,
    recipe: Recipe,
    context: Context,
    *,
    validation: Examples | None = None,
    optimizer: torch.optim.Optimizer | None = None,
    states: Callable[[Batch], torch.Tensor] | None = None,
) -> None:
    """Train `module` in place, and leave it in eval mode.

    Calling it again with the same context, as a random restart does, adds to the count of examples and samples
    different rows.

    Args:
        module: The module to train.
        loss: Maps labelled rows of equal length, and the progress from 0 to 1, to their mean loss.
        examples: The training rows.
        recipe: The hyperparameters.
        context: Receives the parameter count, progress and training curve. If `context.folder` is set, a checkpoint
            is saved there and resumed from. If `context.quick` is set, training stops after at most 100 steps.
        validation: The rows for the validation loss. Without `recipe.patience`, only the first 500 are used, and no
            more than are trained on between two checks.
        optimizer: The optimiser, whose learning rates are the peaks of the schedule. The default is `WhitenedAdam`.
            If it has the methods `train` and `eval`, they are called whenever those of `module` are.
        states: Maps a batch to its states, shape (rows, width). The equivalence loss requires it.

    Raises:
        UsageError: If `recipe.patience` is set without `validation`, or `recipe.equivalence` is set without `states`
            or on the text track.
        ContractError: If the training or validation loss is not finite.
    """
    if recipe.patience and validation is None:
        raise UsageError(f"patience={recipe.patience} requires validation rows; pass validation, or set patience=0")
    if recipe.equivalence and states is None:
        raise UsageError(f"equivalence={recipe.equivalence} requires a state function; pass states, or set it to 0")
    equivalence_loss = None
    if examples.language == ANBN:
        examples = batches.build_stream_windows(examples)
    elif examples.language.is_text:
        if recipe.equivalence:
            raise UsageError(f"equivalence={recipe.equivalence} needs completions; set it to 0 on the text track")
        examples = batches.build_next_token_examples(examples)
        validation = None if validation is None else batches.build_next_token_examples(validation)
    elif recipe.equivalence and states:
        equivalence_loss = EquivalenceLoss(examples, states)

    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    optimizer = optimizer or WhitenedAdam(parameters, recipe.learning_rate)
    peak_rates = [group["lr"] for group in optimizer.param_groups]
    step_count = math.ceil(recipe.examples / recipe.batch_size)
    step_count, check_count = (min(step_count, _QUICK_STEPS), 2) if context.quick else (step_count, _DEFAULT_CHECKS)
    check_interval = math.ceil(recipe.check_every / recipe.batch_size or step_count / check_count)
    if validation is not None and not recipe.patience:  # without early stopping, the rows are only used for the curve
        validation = validation[: min(_MAX_CURVE_ROWS, check_interval * recipe.batch_size)]
    context.parameters = sum(parameter.numel() for parameter in parameters)
    previous_examples = context.examples or 0
    seed = context.seed + (previous_examples << 20)
    pool = batches.build_sampling_pool(examples, recipe.balance, seed)
    sampler = batches.draw_batches(examples.lengths[pool], recipe.batch_size, step_count, recipe.curriculum, seed)

    def compute_gradients(indices: np.ndarray, progress: float) -> torch.Tensor:
        batch_loss = loss(examples[indices], progress)
        state.losses.append(batch_loss.detach())
        if equivalence_loss:
            batch_loss = batch_loss + recipe.equivalence * equivalence_loss(indices)
        optimizer.zero_grad()
        batch_loss.backward()
        _clip_gradients(parameters, recipe.clip, as_sparse=isinstance(optimizer, torch.optim.SparseAdam))
        return batch_loss

    needs_closure = _requires_closure(optimizer)
    _set_mode(module, optimizer, is_training=True)  # checkpoints are saved and loaded in this mode
    checkpoint = Checkpoint(context, module, optimizer, model=getattr(loss, "__self__", None))
    state = checkpoint.load()
    for point in state.curve:
        context.record(**point)

    for pool_indices in islice(sampler, state.step, state.step if state.finished else None):
        state.step += 1
        indices, progress = pool[pool_indices], (state.step - 0.5) / step_count
        for group, peak_rate in zip(optimizer.param_groups, peak_rates, strict=True):
            group["lr"] = peak_rate * recipe.compute_rate_factor(progress)
        if needs_closure:
            optimizer.step(partial(compute_gradients, indices, progress))  # type: ignore[arg-type]
        else:
            compute_gradients(indices, progress)
            optimizer.step()
        context.progress(progress)

        if state.step % check_interval == 0 or state.step == step_count:
            example_count = previous_examples + state.step * recipe.batch_size
            point = {"examples": example_count, "loss": torch.stack(state.losses).mean().item()}
            _set_mode(module, optimizer, is_training=False)
            if validation is not None:
                point["validation_loss"] = _compute_validation_loss(module, loss, validation, progress)
            if not all(map(math.isfinite, point.values())):
                raise DivergenceError(f"the loss is not finite after {state.step} steps; try a lower learning_rate")
            state.losses.clear()
            state.curve.append(point)
            context.record(**state.curve[-1])
            stops_early = bool(recipe.patience) and _track_best_weights(module, state) >= recipe.patience
            state.finished = stops_early or state.step == step_count
            _set_mode(module, optimizer, is_training=True)
        checkpoint.save_if_needed(state)
        if state.finished:
            break
    _set_mode(module, optimizer, is_training=False)
    if recipe.patience:
        load_state(module, None, state.best_weights)
        context.validation_loss = min(point["validation_loss"] for point in state.curve)


def _set_mode(module: torch.nn.Module, optimizer: torch.optim.Optimizer, is_training: bool) -> None:
    """Switch to train or eval mode. An optimiser with modes, such as a schedule-free one, then swaps the weights."""
    module.train(is_training)
    if callable(switch_mode := getattr(optimizer, "train" if is_training else "eval", None)):
        switch_mode()


def _requires_closure(optimizer: torch.optim.Optimizer) -> bool:
    """Return whether `optimizer.step` must be given a function that computes the gradients, as that of L-BFGS must."""
    closure = inspect.signature(optimizer.step).parameters.get("closure")
    return closure is not None and closure.default is inspect.Parameter.empty


def _clip_gradients(parameters: list[torch.nn.Parameter], max_norm: float, as_sparse: bool) -> None:
    """Clip the gradients to a total norm of `max_norm`, and leave them all dense, or all sparse if `as_sparse`."""
    for parameter in parameters:
        if parameter.grad is not None and parameter.grad.is_sparse:
            parameter.grad = parameter.grad.to_dense()
    torch.nn.utils.clip_grad_norm_(parameters, max_norm, foreach=True)
    for parameter in parameters if as_sparse else ():
        if parameter.grad is not None:
            parameter.grad = parameter.grad.to_sparse(min(1, parameter.dim()))


def _track_best_weights(module: torch.nn.Module, state: TrainerState) -> int:
    """Return the number of checks since the lowest validation loss. If it is 0, copy the weights into `state`."""
    checks_since_best = len(state.curve) - 1 - int(np.argmin([point["validation_loss"] for point in state.curve]))
    if checks_since_best == 0:
        state.best_weights = copy.deepcopy(get_state(module, None, {}))
    return checks_since_best


@torch.no_grad()
def _compute_validation_loss(module: torch.nn.Module, loss: LossFunction, rows: Examples, progress: float) -> float:
    groups = batches.group_by_length(rows.lengths, np.arange(len(rows)))
    total = sum(loss(rows[indices], progress) * len(indices) for indices in groups)
    return float(total) / len(rows)
