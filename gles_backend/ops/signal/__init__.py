"""NumPy's functions of sampled signals, as compositions of other operators."""
