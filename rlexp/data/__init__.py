"""Collectors, buffers and statistics, with every cursor and count on the device."""
