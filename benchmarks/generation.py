"""Print how fast SmolLM2-135M decodes and how well it predicts, beside the memory's limit and llama.cpp."""

import argparse
import math
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

import singe as sg
from singe.nn import functional as F

from .llama_cpp import FORMATS, LlamaCpp
from .measures import cores, memory_bandwidth
from .models import example

WINDOW = 512
_SAME_PERPLEXITY = 0.005  # llama.cpp keeps keys and values in float16


def sample_text():
    """Python's language reference, as `help` shows it, with each paragraph on one line."""
    from pydoc_data.topics import topics

    paragraphs = "\n\n".join(topics.values()).split("\n\n")
    return "\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)


def perplexity(model, tokens, windows):
    """Over the second half of each of the first windows, as llama.cpp measures it."""
    cache, losses = example("llama").Cache(model.config, WINDOW), []
    for window in sg.asarray(tokens[: windows * WINDOW]).reshape(windows, WINDOW):
        states = model(window[None], sg.arange(WINDOW), cache)[0, WINDOW // 2 : -1]
        losses.append(F.cross_entropy(model.logits(states), window[WINDOW // 2 + 1 :]).item())
    return math.exp(statistics.fmean(losses))


def tokens_per_second(decoder):
    """Greedy decoding until the cache is full. The first token comes from the prompt, and is not counted."""
    tokens = decoder.generate([1])
    next(tokens)
    start = time.perf_counter()
    return sum(1 for _ in tokens) / (time.perf_counter() - start)


def weight_bytes(model, scratch):
    """What each step must read: every weight, with its scales. That is the size of the saved model."""
    sg.save(model.state_dict(), file := scratch / "weights.safetensors")
    return file.stat().st_size


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.generation", description=__doc__)
    parser.add_argument("--threads", type=int, default=cores(), help="for both libraries (default: %(default)s)")
    parser.add_argument("--tokens", type=int, default=128, help="decoded in each turn (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each library (default: %(default)s)")
    parser.add_argument("--windows", type=int, default=8, help="of 512 tokens, for perplexity (default: %(default)s)")
    parser.add_argument("--llama-cpp", type=Path, metavar="FOLDER", help="its programs (default: those on PATH)")
    args = parser.parse_args()
    if min(args.threads, args.tokens, args.rounds, args.windows) < 1:
        parser.error("--threads, --tokens, --rounds and --windows must be at least 1")
    found = shutil.which("llama-bench", path=args.llama_cpp)
    if args.llama_cpp and not found:
        parser.error(f"there is no llama-bench in {args.llama_cpp}")
    args.llama_cpp = found and Path(found).absolute().parent
    return args


def rows(args, scratch):
    llama, pretrained, generate = map(example, ("llama", "pretrained", "generate"))
    folder, text = pretrained.model_folder(generate.MODEL, generate.OPTIONAL_FILES), sample_text()
    tokens = pretrained.read_tokenizer(folder / "tokenizer.json").encode(text).ids
    if args.windows * WINDOW > len(tokens):
        raise ValueError(f"the text fills {len(tokens) // WINDOW} windows, not {args.windows}")
    bandwidth = memory_bandwidth(args.threads)
    print("memory reads:", f"{bandwidth / 1e9:.1f} GB/s" if bandwidth else "unknown, for want of a C compiler")
    print(f"llama.cpp: {args.llama_cpp or 'not on PATH'}\nthreads: {args.threads}", flush=True)
    peer = args.llama_cpp and LlamaCpp(args.llama_cpp, folder, scratch, args.threads)

    for bits in FORMATS:
        name = f"{bits}-bit" if bits else "float32"
        print(f"measuring {name}", file=sys.stderr)
        model = llama.load_llama(folder, bits)
        size, ours = weight_bytes(model, scratch), perplexity(model, tokens, args.windows)
        theirs = peer and peer.perplexity(bits, text, WINDOW, args.windows)
        if not bits:
            exact = ours
            if peer and not math.isclose(ours, theirs, rel_tol=_SAME_PERPLEXITY):
                raise ValueError(f"in float32, singe's perplexity is {ours:.3f} and llama.cpp's {theirs:.3f}")
        decoder = llama.Decoder(model, args.tokens + 2)
        tokens_per_second(decoder)  # which compiles the step
        turns = [
            (tokens_per_second(decoder), peer.tokens_per_second(bits, args.tokens) if peer else 0)
            for _ in range(args.rounds)
        ]
        rate, peer_rate = map(max, zip(*turns, strict=True))
        yield {
            "Weights": name,
            "MB": f"{size / 1e6:.0f}",
            "Tokens/s": f"{rate:.0f}",
            "Memory's limit": bandwidth and f"{bandwidth / size:.0f} ({rate * size / bandwidth:.0%})",
            "llama.cpp": peer and f"{peer_rate:.0f} ({rate / peer_rate:.2f}x)",
            "Perplexity": f"{ours:.3f} ({ours / exact - 1:+.2%})",
            "llama.cpp's": peer and f"{theirs:.3f} ({theirs / exact - 1:+.2%})",
        }


def main():
    args = parse_arguments()
    try:
        with tempfile.TemporaryDirectory() as scratch, sg.configure(threads=args.threads):
            print("\n" + tabulate(list(rows(args, Path(scratch))), "keys", "github", disable_numparse=True))
    except (RuntimeError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
