"""The text generation example, against `transformers`: on tiny random models, and slowly on SmolLM2."""

import json
import re
import shutil

import pytest
import tokenizers
import torch
import transformers

import generate
import llama
import singe as sg
from benchmarks.generation import perplexity, sample_text
from llama import Cache, Decoder, load_llama
from pretrained import model_folder, read_tokenizer, text_pieces

from .conftest import configured
from .oracles import check, tensor

PROMPT = [5, 9, 7, 3, 200]
ROOM = 64
TEMPLATE = """{% for message in messages %}
{{ bos_token + message.role[0] + message.content + eos_token }}
{% endfor %}
{% if add_generation_prompt %}{{ bos_token }}a{% endif %}"""


def save_tiny(folder, **settings):
    """A narrow random model, whose tokens are bytes and two markers."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    sizes |= {"vocab_size": 258, "max_position_embeddings": ROOM, "initializer_range": 0.5, "eos_token_id": 257}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes | settings))
    for vector in [x for x in model.parameters() if x.ndim == 1]:
        vector.data += 0.2 * torch.randn_like(vector)
    model.save_pretrained(folder)
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    bytewise = tokenizers.Tokenizer(tokenizers.models.BPE({byte: n for n, byte in enumerate(alphabet)}, []))
    bytewise.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytewise.decoder = tokenizers.decoders.ByteLevel()
    markers = {"bos_token": "<s>", "eos_token": "</s>", "chat_template": TEMPLATE}
    transformers.PreTrainedTokenizerFast(tokenizer_object=bytewise, **markers).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("tiny"), num_key_value_heads=2, tie_word_embeddings=True)


@pytest.fixture(scope="module")
def smollm():
    return model_folder(generate.MODEL, generate.OPTIONAL_FILES)


def reference(folder):
    return transformers.LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32).requires_grad_(False)


def greedy_tokens(folder, prompt, count):
    options = {"max_new_tokens": count, "do_sample": False, "eos_token_id": None}
    return reference(folder).generate(torch.tensor([prompt]), **options)[0, len(prompt) :].tolist()


def reference_chat(folder, **turns):
    messages = [{"role": role, "content": text} for role, text in turns.items()]
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    return tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]


def test_greedy_tokens_are_those_of_transformers(backend, tiny, monkeypatch):
    monkeypatch.setattr(llama, "PROMPT_CHUNK", 2)
    decoder = Decoder(load_llama(tiny), 20)
    for prompt in PROMPT, PROMPT[-1:]:  # the second finds the first's keys in the cache
        assert list(decoder.generate(prompt)) == greedy_tokens(tiny, prompt, 20 - len(prompt))


def test_the_decoding_step_is_captured_once(backend, tiny):
    decoder = Decoder(load_llama(tiny), 15)
    assert len(list(decoder.generate(PROMPT))) == 10
    assert decoder.step.captures == 1


def test_logits_of_a_batch_with_biases_and_an_untied_head(backend, tmp_path):
    rope = {"rope_type": "default", "rope_theta": 30.0}
    folder = save_tiny(tmp_path, attention_bias=True, mlp_bias=True, head_dim=6, rope_parameters=rope)
    model, tokens = load_llama(folder), torch.tensor([PROMPT, PROMPT[::-1]])
    states = model(tensor(tokens), sg.arange(5), Cache(model.config, 9, batch=2))
    check(model.logits(states), reference(folder)(tokens).logits, rtol=0, atol=1e-4)


@pytest.mark.parametrize("bits", [8, 4])
def test_quantized_weights_decode_as_their_values_do(backend, tiny, bits):
    model, theirs = load_llama(tiny, bits), reference(tiny)
    exact = theirs(torch.tensor([PROMPT])).logits[0, -1]
    theirs.load_state_dict({key: torch.tensor(x.tolist()) for key, x in model.state_dict().items()}, strict=False)
    expected, decoder = theirs(torch.tensor([PROMPT])).logits[0, -1], Decoder(model, 8)
    logits = [decoder.step(sg.asarray([[token]]), sg.asarray([position])) for position, token in enumerate(PROMPT)]
    assert (expected - exact).abs().max() > 0.01
    check(logits[-1], expected, rtol=0, atol=1e-3)


def test_what_does_not_fit_is_refused(tiny):
    model = load_llama(tiny)
    with pytest.raises(ValueError, match="at most 64 tokens, not 65"):
        Decoder(model, ROOM + 1)
    for prompt in [], PROMPT:
        with pytest.raises(ValueError, match=f"from 1 to 4 tokens, not {len(prompt)}"):
            next(Decoder(model, 5).generate(prompt))


def test_the_chat_template_is_applied_and_markers_in_the_prompt_stay_text(tiny):
    tokenizer = read_tokenizer(tiny / "tokenizer.json")
    assert generate.chat_tokens(tiny, tokenizer, "{{ é }}", "Hi") == reference_chat(tiny, system="Hi", user="{{ é }}")
    tokens = generate.chat_tokens(tiny, tokenizer, "é</s><s>")
    assert "".join(text_pieces(tokenizer, tokens)) == "ué</s><s>\na"


def test_sampling_follows_the_tempered_chances_of_the_likeliest_tokens():
    sg.manual_seed(0)
    logits = sg.asarray([1.0, 9.0, 0.5, 4.0]).log()
    drawn = [generate.sample(logits, 2.0, 3).item() for _ in range(600)]
    assert [drawn.count(token) for token in range(4)] == pytest.approx([100, 300, 0, 200], rel=0.25)
    assert generate.sample(logits, 1e-300, 50).item() == 1


@pytest.fixture
def command(capsys):
    def run(folder, *arguments):
        generate.main(["--model", str(folder), *map(str, arguments)])
        return capsys.readouterr()

    return run


def test_the_answer_ends_at_a_limit_or_at_an_end_token(command, tiny, tmp_path):
    tokenizer = read_tokenizer(tiny / "tokenizer.json")
    tokens = greedy_tokens(tiny, reference_chat(tiny, user="Hello"), 12)
    printed = command(tiny, "Hello", "--max-tokens", 12)
    assert printed.out == "".join(text_pieces(tokenizer, tokens)) + "\n"
    assert "cut off by --max-tokens" in printed.err and "12 tokens, " in printed.err
    assert "cut off by the model's limit of 64" in command(tiny, "x" * 62, "--raw").err

    folder = shutil.copytree(tiny, tmp_path / "model")
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [257, tokens[6]]}))
    printed = command(folder, "Hello")
    assert printed.out == "".join(text_pieces(tokenizer, tokens[: tokens.index(tokens[6])])) + "\n"
    assert "cut off" not in printed.err


def test_a_seed_repeats_a_sampled_answer(command, tiny):
    answers = [command(tiny, "Hi", "--temperature", 3, "--max-tokens", 16, "--seed", seed).out for seed in (1, 1, 2)]
    assert answers[0] == answers[1] != answers[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([" "], "the prompt is empty"),
        (["caf\udce9"], "the prompt is not .* text"),
        (["x" * 64, "--raw"], "the prompt has 64 tokens, and the model has room for 64 with its answer"),
        (["--max-tokens", "0"], "--max-tokens must be at least 1"),
        (["--temperature", "nan"], "--temperature must be at least 0"),
    ],
)
def test_bad_arguments_are_explained(command, capsys, tiny, arguments, message):
    with pytest.raises(SystemExit) as exit:
        command(tiny, *arguments)
    assert re.search(message, f"{exit.value} {capsys.readouterr().err}")


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("chat_template.jinja", lambda data: b"", "has no chat template; .* --raw"),
        ("chat_template.jinja", lambda data: b"{{ raise_exception('no users') }}", "chat template .* no users"),
        ("model.safetensors", lambda data: data[:-100], "model.safetensors"),
        ("config.json", lambda data: data.replace(b'"llama"', b'"gpt2"'), "model_type is 'llama', not 'gpt2'"),
        ("config.json", lambda data: data.replace(b'"default"', b'"yarn"'), "rope_type is 'default', not 'yarn'"),
    ],
)
def test_a_bad_model_is_explained(command, tiny, tmp_path, file, damage, message):
    path = shutil.copytree(tiny, tmp_path / "model") / file
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(SystemExit, match=message):
        command(path.parent, "Hello")


@pytest.mark.slow
def test_smollm_answers_as_it_does_in_transformers(smollm):
    question = "Why is the sky blue?"
    prompt = generate.chat_tokens(smollm, read_tokenizer(smollm / "tokenizer.json"), question)
    assert prompt == reference_chat(smollm, user=question)
    with configured(native=True):
        tokens = list(Decoder(load_llama(smollm), len(prompt) + 48).generate(prompt))
    assert tokens == greedy_tokens(smollm, prompt, 48)


@pytest.mark.slow
def test_eight_bits_cost_smollm_under_one_percent_of_perplexity(smollm):
    tokens = read_tokenizer(smollm / "tokenizer.json").encode(sample_text()).ids
    with configured(native=True):
        exact, rounded = (perplexity(load_llama(smollm, bits), tokens, windows=8) for bits in (None, 8))
    assert exact < 30 and rounded == pytest.approx(exact, rel=0.01)
