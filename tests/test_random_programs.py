"""Random chains of ops, and proof that the sanitizers' build would see a kernel stray from its memory."""

import os
import random
import sys

import pytest

from fuzz import programs

from .conftest import configured
from .processes import run


@pytest.mark.parametrize("first", [0, *[pytest.param(first, marks=pytest.mark.slow) for first in (1000, 2000)]])
def test_random_programs_agree_with_pure_python_and_when_compiled(first):
    with configured(native=True):
        for seed in range(first, first + (100 if first else 30)):
            programs.check(random.Random(seed).randbytes(programs.RANDOM_BYTES))


# Each storage is given an element too few.
SHORT_OF_MEMORY = {
    "eager": "x = sg.ones({size}); x.storage = sg.ones({size} - 1).storage; x + x",
    "in a replay": """
from singe_native.replay import tape
tape._Planning.allocator = lambda self, nbytes: lambda: tape.Virtual(nbytes - 4 * (nbytes > 4), True)
sg.compile(lambda x: sg.cumsum(x, 0).max())(sg.ones({size}))
""",
}


@pytest.mark.skipif("libasan" not in os.environ.get("LD_PRELOAD", ""), reason="`make test-platforms` runs it")
@pytest.mark.parametrize("size", [3, 1001, 100_001])
@pytest.mark.parametrize("where", SHORT_OF_MEMORY)
def test_the_sanitizer_sees_an_overrun_by_one_element(where, size):
    source = "import singe as sg\n" + SHORT_OF_MEMORY[where].format(size=size)
    done = run(sys.executable, "-c", source, PYTHONPATH=os.environ["PYTHONPATH"], SINGE_SIMD="off")
    assert "heap-buffer-overflow" in done.stderr
