"""`load` of .npz files, against NumPy."""

import io

import numpy as np

from . import files, npy

ADDRESS_SPACE = files.ADDRESS_SPACE


def seeds():
    for save in (np.savez, np.savez_compressed):
        yield files.written(save)
        for values in files.ARRAYS:
            yield files.written(lambda file: save(file, values.T, **{"é/w": values}))  # noqa: B023


def mutate(data, chance, scramble):
    return files.mutate_archive(data, chance, scramble, npy.mutate, ".npy")


def check(data):
    ours, fault = files.outcome(data)
    if fault is None and data.startswith(b"PK") and isinstance(ours, dict):
        theirs = files.opinion(lambda: dict(np.load(io.BytesIO(data))))
        if theirs is not None:
            arrays = {name: values for name, values in theirs.items() if isinstance(values, np.ndarray)}
            assert list(ours) == list(arrays)
            for name, values in arrays.items():
                files.assert_same(ours[name], values)
