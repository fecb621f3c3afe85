"""Each layer's work, the device's peaks, and the bound that they set."""

import pytest
from opencl_cases import MALI, SAME, conv, dense, given, graph_of, planned, target, worker

from armbench.measure.layer_times import by_layer, from_events
from armbench.runtimes.opencl import bounds
from armbench.worker.messages import Bound, Event


def work(*outputs, method=None, precision="f32"):
    entries = planned(graph_of(*outputs), method, precision)["work"]
    return [(each["macs"], each["bytes"]) for _, _, each in entries]


def test_work_worked_out_by_hand():
    assert work(dense(given(1, 100), 10)) == [(1000, 4 * (100 + 1000 + 10 + 10))]
    assert work(dense(given(1, 100), 10), precision="f16") == [(1000, 2 * (100 + 1000 + 10 + 10))]
    layer = conv(given(1, 2, 8, 8), 3, pads=SAME)
    assert work(layer, method="direct") == [(64 * 9 * 2 * 3, 4 * (128 + 54 + 3 + 192))]
    assert work(layer, method="winograd") == [(4 * 36 * 2 * 3, 4 * (128 + 216 + 3 + 192))]


def test_what_stays_inside_a_kernel_is_no_traffic():
    pair = conv(conv(given(1, 2, 8, 8), 2, pads=SAME, groups=2), 3, (1, 1))
    assert work(pair) == [(128 * 9 + 64 * 2 * 3, 4 * (128 + 18 + 2 + 6 + 3 + 192))]


def test_the_longer_of_arithmetic_and_memory_is_the_bound():
    """5e9 multiply-adds a second; 20 GB/s for a megabyte, and 4 GB/s for a hundred."""
    probes = [(5e6, 0, 1e-3), (0, 1e6, 5e-5), (0, 1e8, 2.5e-2)]
    peaks = worker().Peaks([({"macs": macs, "bytes": size}, seconds) for macs, size, seconds in probes])
    assert peaks.bound(1e7, 1e6) == Bound("arithmetic", pytest.approx(10), pytest.approx(2e-3))
    assert peaks.bound(1e3, 1e6) == Bound("memory", pytest.approx(20), pytest.approx(5e-5))
    assert peaks.bound(1e3, 1e9) == Bound("memory", pytest.approx(4), pytest.approx(0.25))
    assert peaks.bound(0, 0) is None


@pytest.mark.parametrize("slowdowns", [(1, 2), (2, 1)])
def test_a_probe_that_met_a_slow_spell_does_not_lower_the_peak(slowdowns):
    probes = [({"macs": 5e6, "bytes": 0}, 1e-3), ({"macs": 0, "bytes": 1e6}, 5e-5)]
    peaks = worker().Peaks([(work, seconds * slowdown) for slowdown in slowdowns for work, seconds in probes])
    assert (peaks.macs, peaks.bandwidth(1e6)) == pytest.approx((5e9, 2e10))


def test_the_probes_grow_to_fill_a_large_gpu():
    """An H100 has 132 cores, each of which holds 2,048 items at once."""
    launches = bounds.probes(target(MALI | {"compute_units": 132}))["launches"]
    for kernel in ("peak_arithmetic", "peak_reading"):
        assert max(launch["items"][0] for launch in launches if launch["kernel"] == kernel) > 0.9 * 132 * 2048


def test_a_layers_share_counts_all_its_steps():
    events = [Event("a", "Conv", 0.003, Bound("arithmetic", 10, 0.002)), Event("a", "Reorder", 0.001)]
    [layer] = by_layer(list(from_events(events, 1, [])), None)
    assert (layer.bound.limit, layer.bound.peak, layer.bound.share) == ("arithmetic", 10, pytest.approx(0.5))
