"""Coverage-guided fuzzing with atheris: `python -m fuzz TARGET --seconds N --corpus DIR`.

A target is a module of this package, which imports without atheris and has:

- `seeds()`, which yields valid inputs. It runs in a process of its own, so it may import slow libraries.
- `check(data)`, which raises unless singe gives a right result or a documented exception.
- optionally `mutate(data, chance, scramble)`, which returns a changed input, for formats in which blind changes
  die at a checksum. `chance` is a `random.Random`, and `scramble(some_bytes)` is libFuzzer's own mutation.
- optionally `ADDRESS_SPACE`, in bytes, past which an allocation fails.
- optionally `RANDOM_BYTES`, to be given that many random bytes each time, with no guidance.
"""

TARGETS = ("safetensors", "npy", "npz", "pt", "einsum", "onnx", "programs")
