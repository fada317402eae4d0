"""Dtypes, strided views and the tensors made of them."""
