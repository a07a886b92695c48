"""One list of cases, run by asv (`suite`) and beside other libraries (`compare`)."""

import sys
from pathlib import Path

# asv imports every module here, without the top of the checkout on its path, and some need `tools`.
sys.path.append(str(Path(__file__).parent.parent))
