"""One list of cases, run by asv (`suite`) and beside other libraries (`compare`)."""

import sys

# asv imports every module here, without the top of the checkout on its path, and some need `tools`.
# MicroPython imports this file too, and has no `pathlib`.
sys.path.append(__file__.rpartition("benchmarks")[0])
