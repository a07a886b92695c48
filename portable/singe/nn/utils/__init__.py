"""Gradient clipping, and batches of sequences."""

from ...core.lazy import exports

__all__, __getattr__ = exports(__name__, {"nn.utils.clipping": "clip_grad_norm_ clip_grad_value_", "nn.utils.rnn": "."})
