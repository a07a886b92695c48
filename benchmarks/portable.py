"""Print the pure-Python kernels' speed as ratios to plain Python, and MiniLM's time and memory."""

import argparse
import json
import resource
import subprocess
import sys
from pathlib import Path

from tools.runtimes import HOST, ROOT, RUNTIMES

from .portable_ratios import best_times
from .runtimes import print_row

TOKENS = 16


def print_ratios(runtimes, turns):
    columns = [runtime.run("benchmarks.portable_ratios", turns) for runtime in runtimes]
    print_row(["Times as fast as the baseline", *[runtime.name for runtime in runtimes]])
    print("|---|" + "--:|" * len(runtimes))
    for row in zip(*columns):
        print_row([row[0][0], *[f"{ratio:.2f}" for _, ratio in row]])


def measure_minilm(folder, turns):
    """Runs in a process of its own, whose peak memory is then the model's."""
    sys.path.insert(0, str(ROOT / "examples"))
    import singe as sg
    from bert import load_bert

    with sg.configure(native=False), sg.no_grad():
        model, tokens = load_bert(folder), sg.arange(2000, 2000 + TOKENS)[None]
        weights = [module.weight for module in model.modules() if isinstance(module, sg.nn.Linear)]
        pairs = [(sg.randn(TOKENS, weight.shape[1]), weight.mT) for weight in weights]
        heads, width = model.config["num_attention_heads"], model.config["hidden_size"]
        head, scores = sg.randn(heads, TOKENS, width // heads), sg.rand(heads, TOKENS, TOKENS)

        def products():
            for a, b in pairs:
                a @ b
            for _ in model.encoder["layer"]:  # keys and values are new each time, so they are packed each time
                head @ head.clone().mT, scores @ head.clone()

        whole, alone = best_times([lambda: model(tokens), products], turns)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps([whole, alone, peak]))


def print_minilm(turns):
    from huggingface_hub import snapshot_download

    files = ["config.json", "model.safetensors"]
    folder = Path(snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=files))
    code = f"from benchmarks.portable import measure_minilm; measure_minilm({str(folder)!r}, {turns})"
    whole, alone, peak = json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT))
    print(f"\nMiniLM, {TOKENS} tokens: {whole:.2f} s, {whole / alone:.2f} times its products, in {peak / 1e6:.0f} MB")


def main():
    known = {"host": HOST} | RUNTIMES
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=known, default=["host", "pypy", "micropython"])
    parser.add_argument("--turns", type=int, default=7, help="each time is the best of this many")
    parser.add_argument("--no-minilm", action="store_true")
    args = parser.parse_args()
    runtimes = [known[key] for key in args.only]
    if absent := [runtime.name for runtime in runtimes if not runtime.evidence.exists()]:
        parser.error(f"run `make runtimes` to install {'; '.join(absent)}")
    print_ratios(runtimes, args.turns)
    if not args.no_minilm:
        print_minilm(args.turns)


if __name__ == "__main__":
    main()
