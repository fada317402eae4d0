"""Pieces of shaders, and a way to run one pass."""

from gles_backend.glsl.preprocess import preprocess
from gles_backend.glsl.source import Line, Source
from gles_backend.glsl.syntax.parser import parse
from gles_backend.glsl.syntax.printer import print_unit

ES = "#version 310 es\nprecision mediump float;\n"
ONE = "layout(local_size_x = 1) in;\n"
X = "layout(std430) buffer X { float x[]; };\n"


def after_pass(apply, text):
    source = Source("", tuple(map(Line, ["#version 430", *text.splitlines()])))
    apply(unit := parse(source, preprocess(source)))
    return print_unit(unit).text
