"""Classify 8x8 digits on MicroPython, with the weights and samples that train.py wrote to the current folder.

micropython -X heapsize=256K classify.py
"""

import gc
import sys

import singe as sg
from singe.nn import functional as F


def logits(weights, images):
    """The network of train.py. Functions take much less heap than `nn.Module` and its layers."""
    x = F.conv2d(images, weights["0.weight"], weights["0.bias"], padding=1).relu()
    x = F.conv2d(x, weights["2.weight"], weights["2.bias"], stride=2, padding=1).relu()
    return F.linear(x.flatten(1), weights["5.weight"], weights["5.bias"])


def main():
    gc.threshold(8192)  # collecting early keeps the free memory in one piece
    weights = sg.load("digits.safetensors")
    images = sg.load("samples.safetensors")["images"]
    del sg.load, sg.formats  # the readers have done their work
    for name in [name for name in sys.modules if name.startswith("singe.formats")]:
        del sys.modules[name]
    for index in range(len(images)):
        (scores,) = logits(weights, images.narrow(0, index, 1)).tolist()
        print(scores.index(max(scores)))


if __name__ == "__main__":
    main()
