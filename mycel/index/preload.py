"""Imported by the process that workers are forked from, so that they share one language model."""

from mycel.text.language import load_model

load_model()
