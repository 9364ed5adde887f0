"""Environments: tensor tasks that run inside the graph, and the boundary to Gymnasium."""
