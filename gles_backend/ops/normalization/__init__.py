"""Local response, batch, instance and layer normalization, and softmax."""
