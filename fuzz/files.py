"""What the targets for tensor files share: judging an outcome, and changing a file without breaking its container."""

import io
import re
import warnings
import zipfile

import numpy as np

import singe as sg

ADDRESS_SPACE = 1 << 30
EDGES = [0, 1, 2, 3, 4, 8, 64, 65, -1, 2**31, 2**32, 2**62, 2**63, 2**64]
ARRAYS = [
    np.arange(6, dtype=np.float32).reshape(2, 3),
    np.array([True, False]),
    np.array(7, dtype=np.int64),
    np.zeros((0, 2), dtype=np.float16),
    np.array([1 + 2j], dtype=np.complex64),
    np.arange(3, dtype=np.uint16),
]


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def outcome(data):
    """What `load` gives and None, or None and the message of the one exception that it may raise."""
    try:
        return sg.load(data), None
    except ValueError as error:
        if not str(error).startswith("load: <bytes>: ") or len(str(error)) > 4000:
            raise
        return None, str(error)


def opinion(read):
    """What another library reads, or None. Its own failures are of no interest."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return read()
        except Exception:
            return None


def assert_same(x, values):
    assert (x.shape, x.dtype.name) == (values.shape, values.dtype.name), (x.layout, values.shape, values.dtype)
    if 0 < x.size <= 1 << 16:
        np.testing.assert_array_equal(x.numpy(), values)


def mutate_text(text, chance, scramble):
    """Changes the bytes, sets a number to an edge, or puts one word in the place of another."""
    pattern = chance.choice([None, rb"\d+", rb"""["'][^"']*["']|\w+|\[[^][]*]"""])
    words = list(re.finditer(pattern, text)) if pattern else []
    if not words:
        return scramble(text)
    word = chance.choice(words)
    new = b"%d" % chance.choice(EDGES) if word[0].isdigit() else chance.choice(words)[0]
    return text[: word.start()] + new + text[word.end() :]


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members, method=zipfile.ZIP_STORED, zip64=False):
    def write(file):
        with zipfile.ZipFile(file, "w", method) as archive:
            for name, data in members.items():
                with archive.open(name, "w", force_zip64=zip64) as member:
                    member.write(data)

    return written(write)


def mutate_archive(data, chance, scramble, mutate_member, favourite):
    """Changes one member or its name, most often one whose name ends in `favourite`, and zips them all again."""
    members = opinion(lambda: members_of(data))
    if not members:
        return scramble(data)
    name = chance.choices(list(members), [20 if name.endswith(favourite) else 1 for name in members])[0]
    if chance.random() < 0.05:
        members[scramble(name.encode()).decode(errors="replace") or "a"] = members.pop(name)
    else:
        members[name] = mutate_member(members[name], chance, scramble)
    return zipped(members, zipfile.ZIP_DEFLATED if chance.random() < 0.2 else zipfile.ZIP_STORED, chance.random() < 0.2)
