"""examples/dask_embed.py, on a cluster of two local workers."""

import sys

import dask.system
import pytest

import dask_embed
import singe as sg
from semantic_search import SENTENCES, SentenceEncoder

from .oracles import check
from .processes import run, succeed
from .test_text_examples import minilm, reference_vectors, tiny  # noqa: F401

LINES = [" ".join(SENTENCES[index % 5].split()[: 1 + index % 7]) + f" {index}" for index in range(150)]


def test_two_workers_share_the_cores_and_keep_the_order(tiny):  # noqa: F811
    with dask_embed.connect(None, 2) as client:
        vectors = dask_embed.embed(client, SentenceEncoder(tiny), LINES)
        threads = client.run(lambda: sg.features().threads).values()
    check(vectors, reference_vectors(tiny, LINES), rtol=0, atol=1e-4)
    assert len(threads) == 2 and sum(threads) <= max(2, dask.system.CPU_COUNT)


@pytest.mark.slow
def test_the_command_saves_minilms_vectors(minilm, tmp_path):  # noqa: F811
    corpus, output = tmp_path / "corpus.txt", tmp_path / "vectors.safetensors"
    corpus.write_text("\r\n".join(LINES), encoding="utf-8-sig")
    succeed(sys.executable, "examples/dask_embed.py", corpus, output, "--model", minilm)
    check(sg.load(output)["vectors"], reference_vectors(minilm, LINES), rtol=0, atol=1e-4)


def test_an_output_that_cannot_be_written_is_refused_before_the_work(tmp_path):
    done = run(sys.executable, "examples/dask_embed.py", "README.md", tmp_path / "absent" / "vectors.npy")
    assert done.returncode == 2 and "a folder that exists" in done.stderr
