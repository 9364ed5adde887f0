"""Turns eager steps into the fast path. Nothing else knows of tracing, Inductor or CUDA graphs."""
