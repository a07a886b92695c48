"""Train a digit classifier, and assemble a static site that runs it under Pyodide.

npm install pyodide
python examples/browser/build.py --pyodide node_modules/pyodide
python -m http.server --bind 127.0.0.1 --directory build/browser
"""

import argparse
import shutil
import zipfile
from pathlib import Path

from page.classifier import convnet
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import singe as sg
from singe import optim
from singe.nn import functional as F

PAGE = Path(__file__).parent / "page"
PYODIDE_FILES = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "pyodide-lock.json", "python_stdlib.zip")


def distorted(images):
    """Slanted, stretched, shifted and faded at random: a mouse draws less neatly than a pen."""
    reach = sg.asarray([[0.3, 0.25, 0.12], [0.2, 0.1, 0.08]])
    maps = sg.eye(2, 3) + reach * (2 * sg.rand((len(images), 2, 3)) - 1)
    moved = F.grid_sample(images, F.affine_grid(maps, images.shape, align_corners=False), align_corners=False)
    return sg.clip(moved * (0.7 + 0.7 * sg.rand((len(images), 1, 1, 1))), 0, 1)


def trained_model(epochs):
    data = load_digits()
    parts = train_test_split((data.images[:, None] / 16).astype("float32"), data.target, random_state=0)
    images, test_images, labels, test_labels = map(sg.tensor, parts)
    sg.manual_seed(0)
    model = convnet()
    optimizer = optim.Adam(model.parameters(), lr=0.01)
    schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    for _ in range(epochs):
        inputs = distorted(images)
        for batch in sg.randperm(len(images)).split(64):
            optimizer.zero_grad()
            F.cross_entropy(model(inputs[batch]), labels[batch], label_smoothing=0.02).backward()
            optimizer.step()
        schedule.step()
    correct = (model.eval()(test_images).argmax(1) == test_labels).sum().item()
    print(f"accuracy on {len(test_labels)} held-out images: {correct / len(test_labels):.1%}")
    return model


def assemble(site, model, pyodide):
    shutil.copytree(PAGE, site, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    (site / "pyodide").mkdir(exist_ok=True)
    for name in PYODIDE_FILES:
        shutil.copy(pyodide / name, site / "pyodide")
    package = Path(sg.__file__).parent
    with zipfile.ZipFile(site / "singe.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(package.rglob("*.py")):
            archive.write(path, path.relative_to(package.parent))
    sg.save(model.state_dict(), site / "digits.safetensors")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pyodide", type=Path, required=True, help="the folder of the npm package")
    parser.add_argument("--site", type=Path, default="build/browser", help="where to put the site")
    parser.add_argument("--epochs", type=int, default=60)
    args = parser.parse_args()
    if absent := [name for name in PYODIDE_FILES if not (args.pyodide / name).is_file()]:
        parser.error(f"--pyodide: {args.pyodide} has no {absent[0]}; it must hold Pyodide 314 or later")
    if args.epochs < 1:
        parser.error(f"--epochs must be at least 1, not {args.epochs}")
    if not sg.features().native:
        print("Without the native plugin, training takes a long time; try --epochs 5.")
    assemble(args.site, trained_model(args.epochs), args.pyodide)
    print(f"the site is in {args.site}")


if __name__ == "__main__":
    main()
