# Written by `python -m tools.stubs`. Do not edit.
from .recording import Profile as Profile
from .recording import current as current
from .recording import profile as profile
from .records import Record as Record
