"""Revision numbers that are part of every run's identity. An upgrade that changes neither keeps all stored results."""

SCORING = 2
"""Increment when a model could receive different inputs, or the same answers could produce different counts."""
TRAINING = 3
"""Increment when `dyckbench.training` could fit different weights, or predict differently from the same weights."""
