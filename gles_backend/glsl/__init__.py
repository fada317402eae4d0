"""The GLSL front end: includes, the preprocessor, the syntax tree, and the passes over it."""
