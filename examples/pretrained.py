"""Finding and reading the files of a model in Hugging Face's layout. Each library is imported only if it is needed."""

import json
from pathlib import Path

REQUIRED_FILES = ["config.json", "model.safetensors", "tokenizer.json"]


def _download(name, files):
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HfHubHTTPError

    try:
        return Path(snapshot_download(str(name), allow_patterns=files))
    except (HfHubHTTPError, OSError, ValueError) as error:
        raise ValueError(f"{name} is not a folder, and no model of that name could be fetched: {error}") from error


def model_folder(name, optional_files=()):
    """A local folder as it is, or else the folder that the model of this name is downloaded to."""
    folder = Path(name) if Path(name).is_dir() else _download(name, [*REQUIRED_FILES, *optional_files])
    missing = [file for file in REQUIRED_FILES if not (folder / file).is_file()]
    if missing:
        raise ValueError(f"{name} has no {' or '.join(missing)}")
    return folder


def read_json(path):
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error


def optional_json(path):
    return read_json(path) if path.is_file() else {}


def from_config(model_class, folder):
    """A model of the sizes that a folder's config.json gives."""
    try:
        return model_class(read_json(folder / "config.json"))
    except KeyError as error:
        raise ValueError(f"{folder / 'config.json'} has no {error}") from error


def require(settings, **supported):
    """Refuse settings that ask for anything but what is supported."""
    for key, value in supported.items():
        if settings.get(key, value) != value:
            raise ValueError(f"this example needs a model whose {key} is {value!r}, not {settings[key]!r}")


def read_tokenizer(path, longest=None):
    """With `longest`, the tokenizer cuts each text to that many tokens, and pads a batch to one length."""
    import tokenizers

    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # before version 1, tokenizers raises nothing narrower
        raise ValueError(f"{path} is not a tokenizer: {error}") from error
    if tokenizers.__version__.startswith("0."):  # the version that transformers installs
        tokenizer.enable_truncation(longest) if longest else tokenizer.no_truncation()
        tokenizer.enable_padding() if longest else tokenizer.no_padding()
        return tokenizer
    limits = (tokenizers.Truncation(longest), tokenizers.Padding()) if longest else (None, None)
    tokenizer.truncation, tokenizer.padding = limits
    return tokenizer.compile()


def text_pieces(tokenizer, tokens):
    """The text of tokens, as they arrive. A character may span several."""
    import tokenizers

    if tokenizers.__version__.startswith("0."):
        stream = tokenizers.decoders.DecodeStream(skip_special_tokens=True)
        return filter(None, (stream.step(tokenizer, token) for token in tokens))
    return filter(None, map(tokenizer.decode_stream(skip_special_tokens=True).step, tokens))
