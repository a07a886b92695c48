"""Train a classifier on scikit-learn's 8x8 handwritten digits, and plot its loss.

python examples/train_digits.py                # a convnet, which wants the native plugin
python examples/train_digits.py --model mlp    # small enough for pure Python
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import trange

import singe as sg
from devices import add_device_option
from singe import nn, optim
from singe.nn import functional as F

BATCH_SIZE = 32
LEARNING_RATE = 0.01
BRIGHTEST = 16


def convnet():
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Dropout(0.25),
        nn.Linear(32 * 4 * 4, 10),
    )


def mlp():
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10))


MODELS = {"convnet": convnet, "mlp": mlp}


def digits():
    """Training images, held-out images, training labels and held-out labels."""
    data = load_digits()
    images = (data.images[:, None] / BRIGHTEST - 0.5).astype("float32")
    parts = train_test_split(images, data.target, test_size=0.2, stratify=data.target, random_state=0)
    return [sg.tensor(part) for part in parts]


def train(model, images, labels, epochs):
    """Fit the model, and return each epoch's mean loss."""
    optimizer = optim.Adam(model.parameters(), lr=LEARNING_RATE)
    schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    model.train()
    losses = []
    for _ in (progress := trange(epochs, unit="epoch")):
        total = 0.0
        for batch in sg.randperm(len(images), device=images.device).split(BATCH_SIZE):
            optimizer.zero_grad()
            loss = F.cross_entropy(model(images[batch]), labels[batch])
            loss.backward()
            optimizer.step()
            total += loss.item() * len(batch)
        schedule.step()
        losses.append(total / len(images))
        progress.set_postfix(loss=losses[-1])
    return losses


@sg.no_grad()
def accuracy(model, images, labels):
    model.eval()
    return (model(images).argmax(1) == labels).sum().item() / len(labels)


def save_plot(losses, path):
    figure = Figure(layout="tight")
    axes = figure.subplots()
    axes.semilogy(range(1, len(losses) + 1), losses, marker="o")
    axes.set(xlabel="epoch", ylabel="training cross-entropy")
    figure.savefig(path)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", choices=MODELS, default="convnet")
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path, default="digits_loss.png", help="where to save the loss plot")
    add_device_option(parser)
    args = parser.parse_args(argv)
    if args.epochs < 1:
        parser.error(f"--epochs must be at least 1, not {args.epochs}")
    if not args.plot.parent.is_dir():
        parser.error(f"--plot: there is no folder {args.plot.parent}")

    print(sg.features())
    if args.model == "convnet" and not sg.features().native:
        print("Without the native plugin the convnet takes a long time; try --model mlp.")
    sg.manual_seed(args.seed)
    train_images, test_images, train_labels, test_labels = [part.to(args.device) for part in digits()]
    model = MODELS[args.model]().to(args.device)
    losses = train(model, train_images, train_labels, args.epochs)
    print(f"accuracy on {len(test_labels)} held-out images: {accuracy(model, test_images, test_labels):.1%}")
    save_plot(losses, args.plot)
    print(f"saved the loss plot to {args.plot}")


if __name__ == "__main__":
    main()
