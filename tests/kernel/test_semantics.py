"""Corners of GLSL whose meaning the rewriting passes must keep. Values follow the specification."""

import numpy as np
import pytest

import gles_backend as gb

HEAD = "#version 430\nlayout(std430) buffer O { float o[]; };\n"
UNFOLDED = "const int N = int(round(2.2));"


def run(declarations, body, size=1, **options):
    o = np.zeros(size, "float32")
    text = f"{HEAD}{declarations}\nvoid main() {{ {body} }}"
    gb.Kernel.from_source(text, **options).run(o=o, global_size=1)
    return o.tolist()


def test_constants_are_folded_after_their_conversions(each_api):
    body = """
        vec4 v = vec4(9, 9, 0, 1) + o[0];
        const float a[2] = {5, 2}, b[2] = float[](5, 2);
        o[0] = v.zw[int(-1 < 1u)];
        o[1] = v.zw[int(a[0] / a[1] * 2.0) - 4];
        o[2] = v.zw[int(b[0] / b[1] * 2.0) - 4];
        o[3] = v.zw[int(float[1](sin(1.0)) == float[1](sin(2.0)))];
        o[4] = v.zw[int(16777217 == 16777216.0)];"""
    assert run("", body, 5) == [0, 1, 1, 0, 1]


def test_the_group_size_is_not_folded_before_it_is_declared(each_api):
    text = """#version 430
        buffer B { float x[]; } b[2];
        void main() { b[gl_WorkGroupSize.x - 1u].x[gl_LocalInvocationIndex] = 1.0; }"""
    x = [gb.zeros(2), gb.zeros(2)]
    gb.Kernel.from_source(text, local_size=2).run(x=x, global_size=2)
    assert [own.tolist() for own in x] == [[0, 0], [1, 1]]


@pytest.mark.parametrize("lengths", [("3", "2"), ("N + 1", "N")])
def test_overloads_that_differ_in_a_length_that_is_not_folded(each_api, lengths):
    functions = "void f(float a[{}]) {{}} void f(float a[{}]) {{ o[0] = a[0]; }}".format(*lengths)
    assert run(UNFOLDED + functions, "float a[N]; a[0] = 3.0; f(a);") == [3]


def test_a_loop_condition_reads_the_variable_that_it_hides(each_api):
    body = "bool b = true; while (bool b = b && o[0] < 3.0) o[0] += float(b);"
    assert run("", body) == [3]


@pytest.mark.parametrize("check", [False, True])
def test_an_inout_argument_is_read_before_later_arguments(each_api, check):
    functions = """
        float f(inout float a, float b) { a += 10.0; return a + b; }
        void g(inout float a, float b) { a += b; }"""
    body = "float k = 1.0; o[0] = f(k, k++); o[1] = k; o[2] = 2.0; g(o[2], o[2] *= 4.0);"
    assert run(functions, body, 3, check=check) == [12, 11, 10]


def test_a_result_is_converted(each_api):
    assert run("float f(int a) { return a; }", "o[0] = f(3) / 2;") == [1.5]


def test_global_initialisers_run_in_order_and_only_within_the_global_size(each_api):
    kernel = gb.Kernel.from_source("""#version 430
        buffer C { uint count; };
        buffer X { uint x[]; };
        uint slot = atomicAdd(count, 1u);
        uint f();
        void main() { x[slot] = f(); }
        uint twice = 2u * slot;
        uint f() { return twice; }""")
    count, x = gb.zeros((), "uint32"), gb.ones(3, "uint32")
    kernel.run(count=count, x=x)
    assert (count.item(), x.tolist()) == (3, [0, 2, 4])
    source = kernel.export(each_api.api).source
    assert source.index("return;") < source.index("atomicAdd")


def test_a_conditional_on_the_local_size_takes_the_branch_that_was_scanned():
    body = "\n#if LOCAL_SIZE_X > 1\no[0] = 2.0;\n#else\nq[0] = 1.0;\n#endif\n"
    q = np.zeros(1, "float32")
    text = f"{HEAD}buffer Q {{ float q[]; }}; void main() {{{body}}}"
    gb.Kernel.from_source(text).run(q=q, global_size=1)
    assert q.tolist() == [1]
    assert run("buffer Q { float q[]; };", body, local_size=4) == [2]


def test_conditionals_on_the_local_size_in_a_shader_for_vulkan():
    constant = "layout(constant_id = 0) const float A = 3.0;"
    assert run(constant, "\n#ifdef LOCAL_SIZE_X\no[0] = A;\n#endif\n") == [3]
    tested = "\n#if LOCAL_SIZE_X >= 1\no[0] = A;\n#endif\n"
    assert run(constant, tested, local_size=2) == [3]
    with pytest.raises(gb.ArgumentError, match="give its local_size"):
        run(constant, tested)


def test_a_block_index_that_an_earlier_argument_changes_is_refused():
    declarations = "buffer B { float x[]; } b[2]; void f(int a, out float c) { c = 2.0; }"
    with pytest.raises(gb.CompileError, match="in a variable first"):
        run(declarations, "int j = 0; f(j++, b[j].x[0]);")
