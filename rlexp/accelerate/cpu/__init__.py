"""The CPU's counterpart of a CUDA graph: Inductor's kernels, recorded once and replayed in one call."""
