"""Linear algebra: factorizations of stacks of matrices, and what is made of them."""
