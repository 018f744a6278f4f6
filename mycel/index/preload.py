"""Imported by the process that workers are forked from, so that they share what is slow to load."""

from mycel.text.language import load_model
from mycel.text.urls import site_of
from mycel.text.words import split_words

load_model()
site_of("example.org")
split_words("é")
