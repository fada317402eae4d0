import signal

import dask.array as da
import numpy as np
import pytest

import gles_backend as gb
from tests import references
from tests.support import assert_close, run_python, sample


def test_a_forked_child_is_told_to_spawn():
    result = run_python("""
        import os, sys
        def child(*uses):
            if not os.fork():
                for use in uses:
                    try:
                        print("ran", use() is not None)
                    except gb.DeviceError as error:
                        print("spawn" if "spawn" in str(error) else error)
                sys.stdout.flush()
                os._exit(0)  # as multiprocessing does
            assert os.wait()[1] == 0
        child(lambda: gb.zeros(1).numpy())
        x = gb.zeros(3)
        x + x
        child(x.numpy, lambda: x + x, lambda: gb.zeros(1), gb.Device, gb.devices, x.device.close)
        print((x + 1).numpy().sum(), flush=True)
    """)
    assert result.stdout.split() == ["ran", "True", *["spawn"] * 5, "ran", "False", "3.0"], result


@pytest.mark.slow
def test_dask_workers():
    from dask.distributed import Client, LocalCluster

    x, kernel = sample((4, 24, 8, 8)), gb.Kernel("pixelwise_mul_float.cs", defines={"SCALE": 0.5})
    weights = gb.asarray(sample((8, 8), seed=1))

    def scale(block):
        result = np.empty_like(block)
        kernel.run(src1=block, src2=weights, dst=result)
        return result

    def normalize(block):
        return gb.normalization_layer(block, size=5, alpha=5).numpy()

    options = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1"}
    with LocalCluster(**options, dashboard_address=None) as cluster, Client(cluster) as client:
        blocks = da.from_array(x, chunks=(2, 6, 8, 8))
        scaled = blocks.map_blocks(scale, meta=x[:0]).compute()
        normalized = blocks.map_overlap(normalize, depth={1: 2}, boundary="none", meta=x[:0])
        assert_close(normalized.compute(), references.normalization_layer(x, size=5, alpha=5))
        assert_close(scaled, x.astype(float) * weights.numpy() * 0.5)
        assert len(client.run(lambda: gb.default_device().renderer)) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("wait()", -signal.SIGINT),
        ("device._driver.worker.post(long_compile); time.sleep(60)", -signal.SIGINT),
        ("with contextlib.suppress(KeyboardInterrupt), contextlib.closing(device): wait()", 0),
        ("with contextlib.suppress(KeyboardInterrupt): wait()\n        sys.exit(7)", 7),
    ],
)
def test_ctrl_c_does_not_wait_for_a_compile(ending, status):
    result = run_python(f"""
        import contextlib, os, signal, sys, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        device = gb.Device()
        def long_compile():
            time.sleep(0.05)
            print("started")
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(30)
            print("waited")
        wait = lambda: device._driver.call(long_compile)
        {ending}
    """)
    assert (result.stdout, result.returncode) == ("started\n", status), result.stderr
