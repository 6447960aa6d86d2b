"""Labelled chips, augmentation, fitting and evaluation."""
