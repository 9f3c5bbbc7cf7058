"""The output layer that maps a network's features to symbol ids."""

import torch

from dyckbench.errors import ContractError
from dyckbench.languages.language import Language


class ReadOut(torch.nn.Module):
    """A linear classifier over the symbols that an answer may contain, which on the text track is all of them.

    Its predictions and targets are symbol ids of the language, not class indices.

    Args:
        width: The number of input features.
        language: The language whose answer symbols are the classes.
    """

    ids: torch.Tensor
    """The symbol id of each class, shape (classes,)."""
    classes: torch.Tensor
    """The class index of each symbol id, shape (symbols,); -100 for padding and for symbols that are not answers."""

    def __init__(self, width: int, language: Language) -> None:
        super().__init__()
        ids = list(range(language.symbols)) if language.is_text else language.answer_ids
        self.linear = torch.nn.Linear(width, len(ids))
        classes = torch.full((language.symbols,), -100)
        classes[ids] = torch.arange(len(ids))
        classes[0] = -100  # the default ignore_index of cross_entropy, so that padding has no loss
        self.register_buffer("ids", torch.tensor(ids), persistent=False)
        self.register_buffer("classes", classes, persistent=False)

    def logits(self, features: torch.Tensor) -> torch.Tensor:
        """Compute the logit of each class.

        Args:
            features: Shape (..., width).

        Returns:
            The logits, shape (..., classes), in the order of `ids`.
        """
        return self.linear(features.to(self.linear.weight.dtype))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """Predict the most probable symbol.

        Args:
            features: Shape (..., width).

        Returns:
            The symbol ids, shape (...).

        Raises:
            ContractError: If any logit is NaN.
        """
        return self.select_ids(self.logits(features))

    def select_ids(self, logits: torch.Tensor) -> torch.Tensor:
        """Select the most probable symbol.

        Args:
            logits: The output of the method `logits`, shape (..., classes).

        Returns:
            The symbol ids, shape (...).

        Raises:
            ContractError: If any logit is NaN.
        """
        if logits.isnan().any():
            raise ContractError("the network's output is NaN")
        return self.ids[logits.argmax(-1)]

    def loss(self, features: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        """Compute the cross-entropy loss.

        Args:
            features: Shape (..., width).
            ids: The target symbol ids, shape (...). The padding id 0 is ignored.

        Returns:
            The mean loss, as a scalar tensor.
        """
        # With the classes on the leading axis, the softmax is vectorised over positions.
        logits = self.logits(features.flatten(0, -2)).T
        return torch.nn.functional.cross_entropy(logits[None], self.classes[ids.reshape(1, -1)])
