"""Train a small convnet on 8x8 digits, quantize it to int8, and write the files that classify.py reads.

python examples/microcontroller/train.py build/board
"""

import argparse
import sys
from pathlib import Path

import singe as sg
from singe import nn

sys.path.insert(0, str(Path(__file__).parent.parent))

from train_digits import accuracy, digits, train

EPOCHS = 12
SAMPLES = 10


def convnet():
    return nn.Sequential(
        nn.Conv2d(1, 8, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(8, 16, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(16 * 4 * 4, 10),
    )


def export(folder):
    """Write the weights and some held-out images. Return the quantized model's accuracy, and its digits for those."""
    sg.manual_seed(0)
    train_images, test_images, train_labels, test_labels = digits()
    model = convnet()
    train(model, train_images, train_labels, EPOCHS)
    nn.quantize(model, bits=8)
    folder.mkdir(parents=True, exist_ok=True)
    sg.save(model.state_dict(), folder / "digits.safetensors")
    sg.save({"images": test_images[:SAMPLES]}, folder / "samples.safetensors")
    return accuracy(model, test_images, test_labels), model(test_images[:SAMPLES]).argmax(1).tolist()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to write the files for the board")
    score, predictions = export(parser.parse_args().folder)
    print(f"held-out accuracy in int8: {score:.1%}")
    print("the board should print:", *predictions)


if __name__ == "__main__":
    main()
