"""Trains a classifier on the very tensors that cudaclassify will give it."""

from cudavision.training.loop import Epoch, Options, Outcome, train

__all__ = ["Epoch", "Options", "Outcome", "train"]
