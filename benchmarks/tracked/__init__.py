"""What asv runs. It imports every module of this folder, so those that need PyTorch or Numba stay outside."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2]))  # asv leaves the top of the checkout off its path
