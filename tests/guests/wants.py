"""Asks for a feature that the runtime may lack."""

import io

import singe as sg

WANTS = {
    "DLPack": lambda: sg.ones(2).__dlpack__(),
    "NumPy": lambda: sg.ones(2).numpy(),
    ".npz": lambda: sg.load(io.BytesIO(b"PK\x05\x06" + bytes(18))),
    "kernel language": lambda: sg.kernel,
    "plugin": lambda: sg.configure(native=True),
    "threads": lambda: sg.configure(threads=2),
}


def main(features):
    for feature in features:
        try:
            WANTS[feature]()
        except Exception as error:
            yield str(error)
        else:
            yield "granted"
    yield sg.ones(3).sum().item()
