"""Networks, distributions, normalizers and the optimizer, all free of host reads."""
