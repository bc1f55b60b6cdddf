"""Numbering, pruning and GraphFrames analytics."""
