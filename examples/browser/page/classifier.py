"""The model. build.py trains it on the desktop, and the page runs this same file under Pyodide."""

import singe as sg
from singe import nn
from singe.nn import functional as F

SIDE = 32  # of the bitmap that the page sends. The training images were shrunk from such bitmaps too.


def convnet():
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(0.25),
        nn.Linear(32 * 4 * 4, 10),
    )


class Classifier:
    def __init__(self, weights):
        self.model = convnet().eval()
        self.model.load_state_dict(sg.load(weights))

    @sg.no_grad()
    def classify(self, ink):
        """The 8x8 image and each digit's probability, given a byte of ink for each pixel of the bitmap."""
        bitmap = sg.frombuffer(ink, sg.uint8).reshape(1, 1, SIDE, SIDE) / 255
        image = F.avg_pool2d(bitmap, SIDE // 8)
        return {"image": image.flatten().tolist(), "probabilities": self.model(image)[0].softmax(0).tolist()}
