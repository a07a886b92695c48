# Written by `python -m tools.stubs`. Do not edit.
from .short_time import istft as istft
from .short_time import stft as stft
from .windows import bartlett_window as bartlett_window
from .windows import blackman_window as blackman_window
from .windows import hamming_window as hamming_window
from .windows import hann_window as hann_window
from .windows import kaiser_window as kaiser_window
