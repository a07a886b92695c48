"""The outcome of each conformance sample."""

import binascii

import singe as sg
from singe.core.backend import CPU
from singe.testing import samples
from singe.testing.conformance import _outcome


def shard_of(per_case, shard, shards):
    """A run of samples, so that each process meets few op families and a JIT has time to warm up."""
    chosen = samples(per_case=per_case, large=per_case is None)
    return chosen[len(chosen) * shard // shards : len(chosen) * (shard + 1) // shards]


def _encoded(x):
    return [x.dtype.name, x.shape, x.layout.strides, x.offset, binascii.hexlify(bytes(x.storage.buffer)).decode()]


def main(native, *selection):
    sg.configure(native=native)
    for sample in shard_of(*selection):
        outcome = _outcome(sample, sample.inputs(), CPU)
        if isinstance(outcome, Exception):
            known = sample.case.raises and type(outcome) is sample.case.raises
            yield [sample.name, "refused" if known else "failed", str(outcome) if known else repr(outcome)]
        else:
            yield [sample.name, "returned", [[_encoded(x) for x in tensors] for tensors in outcome]]
