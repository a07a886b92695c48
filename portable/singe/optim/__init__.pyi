# Written by `python -m tools.stubs`. Do not edit.
from . import lr_scheduler as lr_scheduler
from .adam import Adam as Adam
from .adam import AdamW as AdamW
from .adaptive import Adagrad as Adagrad
from .adaptive import RMSprop as RMSprop
from .checkpoints import load_checkpoint as load_checkpoint
from .checkpoints import save_checkpoint as save_checkpoint
from .optimizer import Optimizer as Optimizer
from .sgd import SGD as SGD
