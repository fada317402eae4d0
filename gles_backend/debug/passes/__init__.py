"""The tools' changes to shaders. They run before the checks, and have to hide nothing from them."""
