"""Stream a language model's answer.

python examples/generate.py "Why is the sky blue?"
python examples/generate.py "Write a poem about rain." --bits 8 --temperature 0.7
python examples/generate.py "Once upon a time" --raw --model path/to/folder
"""

import argparse
import functools
import sys
import time

import jinja2.sandbox

import singe as sg
from devices import add_device_option
from llama import Decoder, load_llama
from pretrained import model_folder, optional_json, read_json, read_tokenizer, text_pieces

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
OPTIONAL_FILES = ["chat_template.jinja", "generation_config.json", "tokenizer_config.json"]
SEAM = "\0"  # no command line can hold it


def refuse(message):
    raise jinja2.TemplateError(message)


def chat_text(folder, messages):
    """A conversation as the model was trained to see it, or None if the model has no chat template."""
    settings, file = optional_json(folder / "tokenizer_config.json"), folder / "chat_template.jinja"
    template = file.read_text(encoding="utf-8") if file.is_file() else settings.get("chat_template")
    if isinstance(template, list):
        template = {each["name"]: each["template"] for each in template}.get("default")
    if not template:
        return None
    markers = {
        key: token["content"] if isinstance(token, dict) else token
        for key, token in settings.items()
        if key.endswith("_token") and token
    }
    # The template comes with the model, so it runs in a sandbox.
    sandbox = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    sandbox.globals.update(markers, raise_exception=refuse, strftime_now=time.strftime)
    try:
        return sandbox.from_string(template).render(messages=messages, add_generation_prompt=True)
    except jinja2.TemplateError as error:
        raise ValueError(f"the chat template in {folder} failed: {error}") from error


def chat_tokens(folder, tokenizer, prompt, system=None):
    """The tokens that ask for an answer. A marker such as <|im_end|> in the user's own text stays text."""
    markers = [token["content"] for token in read_json(folder / "tokenizer.json")["added_tokens"] if token["special"]]

    def defused(text):
        for marker in markers:
            text = text.replace(marker, marker[0] + SEAM + marker[1:])
        return text

    turns = {"system": system, "user": prompt}
    text = chat_text(folder, [{"role": role, "content": defused(said)} for role, said in turns.items() if said])
    if text is None:
        raise ValueError(f"{folder} has no chat template; continue the prompt as plain text with --raw")
    return [token for piece in text.split(SEAM) for token in tokenizer.encode(piece, add_special_tokens=False).ids]


def end_tokens(folder, config):
    ends = (config | optional_json(folder / "generation_config.json")).get("eos_token_id")
    return ends if isinstance(ends, list) else [ends]


def sample(logits, temperature, top_k):
    likeliest, tokens = sg.topk(logits, min(top_k, logits.size))
    chances = sg.softmax((likeliest - likeliest[0]).cpu().double() / temperature, -1)  # WebGPU has no float64
    return tokens.index_select(0, sg.multinomial(chances, 1).to(tokens.device))


def parse_arguments(argv):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prompt", nargs="?", default="Why is the sky blue?")
    parser.add_argument("--model", default=MODEL, help="a folder, or a name on Hugging Face (default: %(default)s)")
    parser.add_argument("--bits", type=int, choices=[8, 4], help="quantize the weights (default: float32)")
    parser.add_argument("--max-tokens", type=int, default=256, help="the longest answer (default: %(default)s)")
    parser.add_argument("--temperature", type=float, default=0.0, help="sample (default: take the likeliest token)")
    parser.add_argument("--top-k", type=int, default=50, help="sample among this many tokens (default: %(default)s)")
    parser.add_argument("--seed", type=int, help="makes sampling repeat")
    add_device_option(parser)
    framing = parser.add_mutually_exclusive_group()
    framing.add_argument("--system", help="instructions for the model, in place of its own")
    framing.add_argument("--raw", action="store_true", help="continue the prompt, without the chat template")
    args = parser.parse_args(argv)
    for name, value, least in [
        ("--max-tokens", args.max_tokens, 1),
        ("--top-k", args.top_k, 1),
        ("--temperature", args.temperature, 0),
    ]:
        if not value >= least:
            parser.error(f"{name} must be at least {least}, not {value}")
    if not args.prompt.strip():
        parser.error("the prompt is empty")
    try:
        f"{args.prompt}{args.system}".encode()
    except UnicodeError:
        parser.error(f"the prompt is not {sys.getfilesystemencoding()} text")
    return args


def answer(args):
    if args.seed is not None:
        sg.manual_seed(args.seed)
    folder = model_folder(args.model, OPTIONAL_FILES)
    tokenizer, model = read_tokenizer(folder / "tokenizer.json"), load_llama(folder, args.bits).to(args.device)
    if args.raw:
        prompt = list(tokenizer.encode(args.prompt).ids)
    else:
        prompt = chat_tokens(folder, tokenizer, args.prompt, args.system)
    longest, ends = model.config["max_position_embeddings"], end_tokens(folder, model.config)
    if len(prompt) >= longest:
        raise ValueError(f"the prompt has {len(prompt)} tokens, and the model has room for {longest} with its answer")

    decoder = Decoder(model, min(len(prompt) + args.max_tokens, longest))
    choose = functools.partial(sample, temperature=args.temperature, top_k=args.top_k)
    tokens = decoder.generate(prompt, choose if args.temperature else sg.argmax)
    arrivals = []

    def until_the_end():
        for token in tokens:
            if token in ends:
                return
            arrivals.append(time.perf_counter())
            yield token

    for piece in text_pieces(tokenizer, until_the_end()):
        print(piece, end="", flush=True)
    print(flush=True)
    if len(prompt) + len(arrivals) == decoder.capacity:
        limit = "--max-tokens" if decoder.capacity < longest else f"the model's limit of {longest} tokens"
        print(f"The answer was cut off by {limit}", file=sys.stderr)
    if len(arrivals) > 2:  # the first token waits for the prompt, and the second for compiling
        rate = (len(arrivals) - 2) / (arrivals[-1] - arrivals[1])
        print(f"{len(arrivals)} tokens, {rate:.1f} a second", file=sys.stderr)


def main(argv=None):
    args = parse_arguments(argv)
    sys.stdout.reconfigure(errors="backslashreplace")  # the terminal may lack some characters
    try:
        answer(args)
    except (IndexError, OSError, RuntimeError, ValueError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print()
        sys.exit(130)


if __name__ == "__main__":
    main()
