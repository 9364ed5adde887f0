"""Compares runs over their seeds. Nothing here imports torch."""
