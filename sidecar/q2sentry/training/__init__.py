"""Fits movement models to labelled recordings, and measures them. See docs/training.md."""
