"""llama.cpp as a peer: a checkpoint in its file format, and the figures that its own programs give."""

import json
import re
import subprocess

from .models import example

FORMATS = {None: "F32", 8: "Q8_0", 4: "Q4_0"}  # by bits


def _with_pairs_adjacent(weight, head_dim):
    """llama.cpp turns features 2 i and 2 i + 1 together, where the checkpoint pairs i with i + half."""
    return weight.reshape(-1, 2, head_dim // 2, weight.shape[1]).transpose(1, 2).reshape(weight.shape)


def write_gguf(folder, path):
    """The float32 model, with a tokenizer like SmolLM2's."""
    import gguf

    model = example("llama").load_llama(folder)
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    vocabulary = gguf.BpeVocab(folder)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([text for text, _, _ in vocabulary.all_tokens()])
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for key, weight in model.state_dict().items():
        if key.endswith(("q_proj.weight", "k_proj.weight")):
            weight = _with_pairs_adjacent(weight, config["head_dim"])
        writer.add_tensor(names.get_name(key, try_suffixes=(".weight",)), weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class LlamaCpp:
    """The programs in the folder `programs`, on the model in `folder`. Its files are made in `scratch`."""

    def __init__(self, programs, folder, scratch, threads):
        self.programs, self.scratch, self.threads = programs, scratch, threads
        write_gguf(folder, self._file(None))
        for bits in filter(None, FORMATS):
            self._run("llama-quantize", self._file(None), self._file(bits), FORMATS[bits], threads)

    def _file(self, bits):
        return self.scratch / f"{FORMATS[bits]}.gguf"

    def _run(self, program, *arguments):
        command = [self.programs / program, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise RuntimeError(f"{program} ended with status {done.returncode}\n{done.stderr[-2000:]}")
        return done

    def tokens_per_second(self, bits, count):
        """The better of its two kinds of attention."""
        options = "-t", self.threads, "-p", 0, "-n", count, "-r", 1, "-fa", "0,1", "-o", "json"
        runs = json.loads(self._run("llama-bench", "-m", self._file(bits), *options).stdout)
        return max(run["avg_ts"] for run in runs)

    def perplexity(self, bits, text, window, windows):
        (file := self.scratch / "text.txt").write_text(text, encoding="utf-8")
        options = "-t", self.threads, "-f", file, "--no-escape", "-c", window, "-b", window, "--chunks", windows
        done = self._run("llama-perplexity", "-m", self._file(bits), *options)
        return float(re.search(r"PPL = ([\d.]+)", done.stdout + done.stderr)[1])
