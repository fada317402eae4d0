"""Shader text in, shader text out: includes, defines, line maps and the scan."""
