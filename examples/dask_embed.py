"""Embed each line of a text file on a Dask cluster, and save the vectors in the order of the lines.

python examples/dask_embed.py reviews.txt vectors.safetensors --workers 2
python examples/dask_embed.py reviews.txt vectors.npy --scheduler tcp://127.0.0.1:8786

The compiled model is pickled once, with its weights out of band. Workers need singe, but not the model's files.
"""

import argparse
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import dask.system
from distributed import Client
from distributed.comm import get_address_host

import bert
import pretrained
import singe as sg
from semantic_search import BATCH_SIZE, MODEL, SentenceEncoder, read_lines


def take_share_of_cores(tasks):
    """singe would use every core in each worker, although this many tasks run at once on the machine."""
    if sg.features().native:
        sg.configure(threads=max(1, dask.system.CPU_COUNT // tasks))


def share_cores(client):
    slots, tasks = client.nthreads(), Counter()
    for worker, count in slots.items():
        tasks[get_address_host(worker)] += count
    for worker in slots:
        client.run(take_share_of_cores, tasks[get_address_host(worker)], workers=[worker])


def embed_batch(model, tokens, mask):
    with sg.no_grad():
        return model(tokens, mask)


def embed(client, encoder, lines):
    """A vector for each line."""
    client.wait_for_workers(1)
    share_cores(client)
    for module in (pretrained, bert):  # the pickle names the model's classes
        client.upload_file(module.__file__)
    vectors_of = partial(bert.sentence_vectors, encoder.bert, first_token_only=encoder.first_token_only)
    model = client.scatter(sg.compile(vectors_of, dynamic=True), broadcast=True, hash=False)

    order = sorted(range(len(lines)), key=lambda index: len(lines[index]))  # batches of like length need little padding
    batches = [order[first : first + BATCH_SIZE] for first in range(0, len(order), BATCH_SIZE)]
    inputs = (encoder.tokenize([lines[index] for index in batch]) for batch in batches)
    futures = [client.submit(embed_batch, model, *each, pure=False) for each in inputs]
    return sg.concat(client.gather(futures))[sg.argsort(sg.asarray(order))]


def connect(scheduler, workers):
    if scheduler:
        return Client(scheduler)
    return Client(n_workers=workers, threads_per_worker=1, dashboard_address=None)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a text file; blank lines are left out")
    parser.add_argument("output", type=Path, help="a .safetensors, .npz or .npy file")
    parser.add_argument("--encoding", default="utf-8", help="the corpus's encoding (default: %(default)s)")
    parser.add_argument("--model", default=MODEL, help="a folder, or a name on Hugging Face (default: %(default)s)")
    cluster = parser.add_mutually_exclusive_group()
    cluster.add_argument("--workers", type=int, default=2, help="how many to start here (default: %(default)s)")
    cluster.add_argument("--scheduler", help="the address of a cluster that is already running")
    args = parser.parse_args()
    if args.workers < 1:
        parser.error(f"--workers must be at least 1, not {args.workers}")
    if args.output.suffix not in (".safetensors", ".npz", ".npy") or not args.output.parent.is_dir():
        parser.error(f"{args.output} must end in .safetensors, .npz or .npy, and be in a folder that exists")

    try:
        lines, encoder = read_lines(args.corpus, args.encoding), SentenceEncoder(args.model)
        with connect(args.scheduler, args.workers) as client:
            vectors = embed(client, encoder, lines)
        sg.save(vectors if args.output.suffix == ".npy" else {"vectors": vectors}, args.output)
    except (LookupError, OSError, RuntimeError, ValueError) as error:
        sys.exit(f"error: {error}")
    print(f"Saved {len(vectors)} vectors of {vectors.shape[1]} numbers to {args.output}")


if __name__ == "__main__":
    main()
