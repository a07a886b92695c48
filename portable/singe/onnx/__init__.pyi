# Written by `python -m tools.stubs`. Do not edit.
from . import backend as backend
from .model import Model as Model
from .model import load as load
from .session import ExecutionMode as ExecutionMode
from .session import GraphOptimizationLevel as GraphOptimizationLevel
from .session import InferenceSession as InferenceSession
from .session import RunOptions as RunOptions
from .session import SessionOptions as SessionOptions
from .session import get_available_providers as get_available_providers
