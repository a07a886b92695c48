"""Reads a safetensors file from bytes and from a path, and writes it out again."""

import binascii

import singe as sg


def main(data):
    with open("given.safetensors", "wb") as file:
        file.write(data)
    for source in (data, "given.safetensors"):
        tensors = sg.load(source)
        yield {key: [x.dtype.name, x.tolist()] for key, x in tensors.items()}
    sg.save(tensors, "saved.safetensors")
    with open("saved.safetensors", "rb") as file:
        yield binascii.hexlify(file.read()).decode()
