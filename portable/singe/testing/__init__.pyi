# Written by `python -m tools.stubs`. Do not edit.
from .closeness import assert_close as assert_close
from .conformance import check_backend as check_backend
from .coverage import op_table as op_table
from .coverage import planned_calls as planned_calls
from .differences import check_gradients as check_gradients
from .sampling import Sample as Sample
from .sampling import samples as samples
