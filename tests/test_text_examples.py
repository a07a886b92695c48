"""The BERT examples, against `transformers`: on MiniLM, and on a tiny model where pure Python must be quick."""

import json
import shutil
import sys

import numpy as np
import pytest
import torch
import transformers

import finetune_text
import semantic_search
import singe as sg
from bert import load_bert
from pretrained import model_folder
from semantic_search import QUERY, SENTENCES, SentenceEncoder, rank

from .conftest import configured
from .oracles import array, check, tensor


@pytest.fixture(scope="module")
def minilm():
    return model_folder(semantic_search.MODEL, [semantic_search.SETTINGS_FILE, semantic_search.POOLING_FILE])


@pytest.fixture(scope="module")
def tiny(minilm, tmp_path_factory):
    """A folder with MiniLM's tokenizer and a narrow random model, saved with a task's head."""
    folder = tmp_path_factory.mktemp("tiny")
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.BertConfig(**sizes, max_position_embeddings=24, initializer_range=0.5)
    transformers.BertForSequenceClassification(config).save_pretrained(folder)
    shutil.copy(minilm / "tokenizer.json", folder)
    return folder


def reference_vectors(folder, sentences):
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"), pad_token="[PAD]")
    inputs = tokenizer(sentences, padding=True, return_tensors="pt")
    with torch.no_grad():
        vectors = transformers.BertModel.from_pretrained(folder)(**inputs).last_hidden_state
    mask = inputs["attention_mask"][:, :, None]
    return torch.nn.functional.normalize((vectors * mask).sum(1) / mask.sum(1)).numpy()


@pytest.fixture(scope="module")
def expected(minilm):
    return reference_vectors(minilm, [QUERY, *SENTENCES])


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("simd", ["off", "avx2", "avx512", "neon"])
def test_embeddings_agree_under_every_feature(minilm, expected, simd, threads):
    with configured(native=True, simd=simd, threads=threads), sg.no_grad():
        encoder = SentenceEncoder(minilm)
        for _ in range(2):  # the second call finds its weights packed
            check(encoder([QUERY, *SENTENCES]), expected, rtol=0, atol=1e-4)


def test_pure_python_gives_the_same_embeddings_and_ranking(minilm):
    texts = ["bread", "train", "dough", "oven"]
    expected = reference_vectors(minilm, texts)
    with sg.configure(native=False), sg.no_grad():
        vectors = SentenceEncoder(minilm)(texts)
        check(vectors, expected, rtol=0, atol=1e-4)
        assert (vectors @ vectors[0]).argsort().tolist() == np.argsort(expected @ expected[0]).tolist()


def test_states_and_gradients_with_padding_and_token_types(backend, tiny):
    inputs = torch.tensor([[[5, 9, 7, 3], [8, 5, 0, 0]], [[1, 1, 1, 1], [1, 1, 0, 0]], [[0, 0, 1, 1], [0, 1, 0, 0]]])
    theirs, ours = transformers.BertModel.from_pretrained(tiny), load_bert(tiny)
    expected, actual = theirs(*inputs).last_hidden_state, ours(*map(tensor, inputs))
    check(actual, expected, rtol=0, atol=1e-4)
    expected.sin().sum().backward()
    actual.sin().sum().backward()
    for name, parameter in ours.named_parameters():
        check(parameter.grad, theirs.get_parameter(name).grad, rtol=1e-3, atol=1e-4)
    with pytest.raises(ValueError, match="at most 24 tokens, not 25"):
        ours(sg.ones((1, 25), dtype=sg.int64))


def test_ranking_spans_batches(backend, tiny, monkeypatch):
    monkeypatch.setattr(semantic_search, "BATCH_SIZE", 2)
    vectors = reference_vectors(tiny, [QUERY, *SENTENCES])
    scores, sentences = zip(*sorted(zip(vectors[1:] @ vectors[0], SENTENCES), reverse=True))
    ranking = rank(SentenceEncoder(tiny), QUERY, SENTENCES)
    assert ranking == [(pytest.approx(score, abs=1e-4), sentence) for score, sentence in zip(scores, sentences)]


@pytest.fixture
def command(monkeypatch, capsys):
    def run(example, *arguments):
        monkeypatch.setattr(sys, "argv", ["example", *map(str, arguments)])
        example.main()
        return capsys.readouterr()

    return run


@pytest.mark.parametrize(("written", "read"), [("utf-8", "utf-8"), ("utf-8-sig", "utf-8"), ("utf-16", "utf-16")])
def test_the_lines_of_a_file_are_ranked(command, tiny, tmp_path, written, read):
    (tmp_path / "lines.txt").write_bytes(f"café\r\n\r\n  {'long ' * 40}\r\nlast".encode(written))
    printed = command(semantic_search, "café", "--model", tiny, "--file", tmp_path / "lines.txt", "--encoding", read)
    assert printed.out.splitlines()[:2] == ["Query: café", " 1.000  café"]
    assert "Backend: " in printed.err and "Ranked 3 sentences in " in printed.err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b" \n\n", "has no text"),
        ("café".encode("cp1252"), "not utf-8 text; name its encoding"),
        ("cafe".encode("utf-16-le"), "try --encoding utf-16"),
    ],
)
def test_a_bad_file_is_explained(command, tmp_path, content, message):
    if content:
        (tmp_path / "lines.txt").write_bytes(content)
    with pytest.raises(SystemExit, match=message):
        command(semantic_search, "--file", tmp_path / "lines.txt")


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("tokenizer.json", lambda data: data[:100], "tokenizer.json"),
        ("model.safetensors", lambda data: data[:-100], "model.safetensors"),
        ("config.json", lambda data: data[:-20], "config.json"),
        ("config.json", lambda data: b"{}", "config.json has no 'hidden_size'"),
        ("config.json", lambda data: data.replace(b'"bert"', b'"gpt2"'), "model_type is 'bert', not 'gpt2'"),
        ("config.json", lambda data: json.dumps(json.loads(data) | {"num_hidden_layers": 3}).encode(), "layer.2"),
    ],
)
def test_a_bad_model_is_explained(command, tiny, tmp_path, file, damage, message):
    path = shutil.copytree(tiny, tmp_path / "model") / file
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(SystemExit, match=message):
        command(semantic_search, "--model", path.parent)


def test_a_missing_folder_is_explained(command, tmp_path):
    with pytest.raises(SystemExit, match="absent is not a folder"):
        command(semantic_search, "--model", tmp_path / "absent")


def test_fine_tuning_learns_and_leaves_the_checkpoint_alone(command, minilm, tmp_path):
    key = "encoder.layer.0.output.dense.weight"
    with configured(native=True):
        before = array(sg.load(minilm / "model.safetensors")[key])
        lines = command(finetune_text, "--epochs", 3, "--save", tmp_path / "tuned.safetensors").out.splitlines()
        losses = [float(line.split()[3].rstrip(",")) for line in lines if line.startswith("Epoch")]
        assert losses[-1] < losses[0] / 2
        assert int(lines[-2].split()[-1].rstrip("%")) >= 75  # of held-out messages; chance is a third
        assert not np.array_equal(array(sg.load(tmp_path / "tuned.safetensors")["encoder.bert." + key]), before)
        check(sg.load(minilm / "model.safetensors")[key], before, rtol=0)
