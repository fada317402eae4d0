"""The one reading of a shader: a typed syntax tree, its parser and its printer.

A pass is a function that changes a `Unit` in place. The parser judges nothing: what it does not
know has the type UNKNOWN or stays as tokens, and the driver reports the author's errors.
"""
