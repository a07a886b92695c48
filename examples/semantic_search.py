"""Rank sentences by how close their meaning is to a query.

python examples/semantic_search.py "How do I make bread?"
python examples/semantic_search.py "late delivery" --file reviews.txt --top 10
"""

import argparse
import sys
import time
from pathlib import Path

import singe as sg
from bert import load_bert, sentence_vectors
from devices import add_device_option
from pretrained import model_folder, optional_json, read_tokenizer
from singe import nn

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
QUERY = "How do I bake bread?"
SENTENCES = [
    "The train leaves at noon.",
    "Knead the dough and let it rise.",
    "Cats sleep most of the day.",
    "Heat the oven before you start.",
    "Share prices fell on Monday.",
]

SETTINGS_FILE, POOLING_FILE = "sentence_bert_config.json", "1_Pooling/config.json"
BATCH_SIZE = 32


class SentenceEncoder(nn.Module):
    """Sentences to vectors, with the tokenizer and the pooling that the model was published with."""

    def __init__(self, name=MODEL):
        super().__init__()
        folder = model_folder(name, [SETTINGS_FILE, POOLING_FILE])
        self.bert = load_bert(folder)
        self.first_token_only = optional_json(folder / POOLING_FILE).get("pooling_mode_cls_token", False)
        longest = optional_json(folder / SETTINGS_FILE).get("max_seq_length")
        longest = longest or self.bert.config["max_position_embeddings"]
        self.tokenizer = read_tokenizer(folder / "tokenizer.json", longest)
        self.eval()

    def tokenize(self, sentences):
        """Padded rows of tokens, and the mask that tells them from the padding."""
        encodings = self.tokenizer.encode_batch(sentences)
        device = self.bert.embeddings.word_embeddings.weight.device
        tokens = sg.asarray([encoding.ids for encoding in encodings], device=device)
        return tokens, sg.asarray([encoding.attention_mask for encoding in encodings], device=device)

    def forward(self, sentences):
        return sentence_vectors(self.bert, *self.tokenize(sentences), self.first_token_only)


@sg.no_grad()
def rank(encoder, query, sentences):
    """(score, sentence) pairs, best first."""
    target = encoder([query])[0]
    sentences = sorted(sentences, key=len)  # batches of like length need little padding
    scores = []
    for first in range(0, len(sentences), BATCH_SIZE):
        scores += (encoder(sentences[first : first + BATCH_SIZE]) @ target).tolist()
    return sorted(zip(scores, sentences), key=lambda pair: -pair[0])


def read_lines(path, encoding):
    try:
        text = path.read_text(encoding)
    except UnicodeError as error:
        raise ValueError(f"{path} is not {encoding} text; name its encoding with --encoding ({error})") from error
    if "\0" in text:
        raise ValueError(f"{path} holds NUL characters, so it is not {encoding} text; try --encoding utf-16")
    lines = [line.strip() for line in text.removeprefix("\ufeff").split("\n") if line.strip()]
    if not lines:
        raise ValueError(f"{path} has no text")
    return lines


def describe_backend(device="cpu"):
    if device != "cpu":
        return f"{device} ({device.description})"
    features = sg.features()
    if features.native:
        return f"native (SIMD: {features.simd}, threads: {features.threads})"
    return f"pure Python (plugin: {features.why['native']})"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("query", nargs="?", default=QUERY)
    parser.add_argument("--file", type=Path, help="rank the lines of this file, not the built-in sentences")
    parser.add_argument("--encoding", default="utf-8", help="the file's encoding (default: %(default)s)")
    parser.add_argument("--model", default=MODEL, help="a folder, or a name on Hugging Face (default: %(default)s)")
    parser.add_argument("--top", type=int, default=5, help="how many results to print (default: %(default)s)")
    add_device_option(parser)
    args = parser.parse_args()
    if args.top < 1:
        parser.error(f"--top must be at least 1, not {args.top}")
    if not args.query.strip():
        parser.error("the query is empty")

    try:
        sentences = read_lines(args.file, args.encoding) if args.file else SENTENCES
        print(f"Backend: {describe_backend(args.device)}", file=sys.stderr)
        encoder = SentenceEncoder(args.model).to(args.device)
    except (LookupError, OSError, RuntimeError, ValueError) as error:
        sys.exit(f"error: {error}")

    start = time.perf_counter()
    ranking = rank(encoder, args.query, sentences)
    seconds = time.perf_counter() - start
    sys.stdout.reconfigure(errors="backslashreplace")  # the terminal may lack some of the file's characters
    print(f"Query: {args.query}")
    for score, sentence in ranking[: args.top]:
        print(f"{score:6.3f}  {sentence}")
    print(f"Ranked {len(sentences)} sentences in {seconds:.3f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
