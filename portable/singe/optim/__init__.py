"""Optimizers and schedules with PyTorch's names, signatures and `state_dict` keys, and checkpoints of a whole run."""

from ..core.lazy import exports

__all__, __getattr__ = exports(
    __name__,
    {
        "optim.adam": "Adam AdamW",
        "optim.adaptive": "Adagrad RMSprop",
        "optim.checkpoints": "load_checkpoint save_checkpoint",
        "optim.lr_scheduler": ".",
        "optim.optimizer": "Optimizer",
        "optim.sgd": "SGD",
    },
)
