"""What the playground chooses by itself: the channels of an output, and the dispatch."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

GREEN = """layout(rgba8) readonly uniform image2D src;
    layout(rgba8) writeonly uniform image2D dst;
    void main() {
        ivec2 at = ivec2(gl_GlobalInvocationID.xy);
        imageStore(dst, at, vec4(0.0 * imageLoad(src, at).x, 1, 0, 1));
    }"""

SCAN = """layout(local_size_x = 128) in;
    buffer B { uint bins[]; };
    void main() {
        uint lane = gl_LocalInvocationID.x;
        bins[2u * lane + 1u] += bins[2u * lane];
    }"""


@pytest.mark.parametrize("shape", ["8x8", "8x8x3"])
def test_an_output_has_the_channels_of_its_format(cli, shape):
    Path("green.cs").write_text(GREEN)
    status, out, _ = cli(f"run green.cs src=random:{shape} -o out.png --expect zeros:8x8")
    assert status == 0 and "matches zeros:8x8 in 1 of its channels" in out
    assert (np.asarray(Image.open("out.png")) == [0, 255, 0, 255]).all()


def test_a_finding_says_that_the_dispatch_was_a_guess(cli):
    Path("scan.cs").write_text(SCAN)
    status, out, err = cli("run scan.cs bins=ones:256")
    assert status == 1 and "dispatch: 2,1,1 groups of 128,1,1, for 256,1,1 invocations" in out
    assert "race" in err and "is a guess" in err and "--groups" in err
    status, out, err = cli("run scan.cs bins=ones:256 --groups 1")
    assert status == 0 and "dispatch: 1,1,1 groups of 128,1,1" in out
    status, _, err = cli("run scan.cs bins=ones:256 --groups 2")
    assert status == 1 and "guess" not in err
