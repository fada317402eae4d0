"""Linear algebra: factorizations of stacks of matrices, and the functions built on them."""
