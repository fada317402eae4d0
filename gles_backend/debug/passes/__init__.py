"""The tools' passes. They run before the checks, and must not hide any access from them."""
