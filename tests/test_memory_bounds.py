"""Calls on shapes that never repeat leave memory flat."""

import json

import pytest

from .processes import script

CHURN = """
import gc, json, math, resource, warnings
import singe as sg
from singe import nn
from singe.nn import functional as F

warnings.simplefilter("ignore")
model = nn.Sequential(nn.Linear(48, 48), nn.GELU(), nn.LayerNorm(48)).requires_grad_(False)
filters, static, dynamic = sg.ones(2, 2, 3, 3), sg.compile(model), sg.compile(model, dynamic=True)

def trained(a, b):
    x = sg.ones(a, b).requires_grad_()
    F.softmax(x * (a + 1 / b), -1)[a // 2 :].sum().backward()

CHEAP = [lambda a, b: sg.ones(a, b)[1:] + a / b, lambda a, b: sg.ones(a, b) @ sg.ones(b, 3)]
DEAR = [
    trained,
    lambda a, b: sg.einsum("ij,jk,k", sg.ones(a, b), sg.ones(b, 2), sg.ones(2)),
    lambda a, b: sg.sort(sg.rand(a, b))[sg.arange(a)].sum(0),
    lambda a, b: sg.quantize(sg.ones(a, b), axis=0),
    lambda a, b: F.max_pool2d(F.conv2d(sg.ones(1, 2, a + 3, b + 3), filters), 2),
    lambda a, b: F.interpolate(sg.ones(1, 1, a, b), (b, a), mode="bilinear"),
    lambda a, b: sg.fft.rfft(sg.ones(a * b)),
    lambda a, b: F.interpolate(sg.ones(1, 1, a * b), a * b + 1, mode="linear"),
    lambda a, b: F.deform_conv2d(sg.ones(1, 2, a + 2, b + 2), sg.zeros(1, 18, a, b), filters),
    lambda a, b: static(sg.ones(a % 16 + 1, b, 48)),
    lambda a, b: dynamic(sg.ones(a % 16 + 1, b, 48)),
    lambda a, b: sg.compile(lambda x: x * a + b)(sg.ones(a, b)),
]

def resident():
    gc.collect()
    return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize() >> 20

def churn(calls, period):
    side, marks = math.isqrt(calls) + 1, []
    for call in range(calls):
        a, b = divmod(call * 7919 % side**2, side)  # no pair twice, and the sizes do not drift
        works, turn = (CHEAP, call) if call % period else (DEAR, call // period)
        works[turn % len(works)](a + 1, b + 1)
        if (call + 1) % (calls // 20) == 0:
            marks.append(resident())
    print(json.dumps(marks))
"""


def test_memory_is_flat_once_the_tables_are_full():
    """Small tables fill soon."""
    marks = json.loads(script("import singe.core.cache as c; c.CAPACITY = 64" + CHURN + "churn(3000, 3)"))
    assert max(marks[10:]) - max(marks[:10]) < 12, marks


@pytest.mark.slow
def test_memory_is_flat_over_a_hundred_thousand_shapes():
    marks = json.loads(script(CHURN + "churn(100_000, 25)", seconds=900))
    assert max(marks[10:]) - max(marks[:10]) < 32, marks
