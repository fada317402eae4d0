"""A typed syntax tree of GLSL, with its parser and its printer.

A pass is a function that changes a `Unit` in place. The parser does not validate: what it does not
know gets the type UNKNOWN or stays as tokens, and the driver reports the author's errors.
"""
