"""Sweeps: many trials of one recipe, which end in a comparison and a best recipe."""
