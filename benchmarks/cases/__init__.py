"""Every benchmark. A case added to a family appears both in the asv suite and in the comparison."""

from . import arithmetic, elementwise, images, movement, onnx_files, programs, reductions
from .kinds import Measured, Timed

__all__ = ["BY_NAME", "CASES", "FAMILIES", "OP_FAMILIES", "Measured", "Timed"]

OP_FAMILIES = elementwise.FAMILIES | reductions.FAMILIES | movement.FAMILIES | arithmetic.FAMILIES | images.FAMILIES
FAMILIES = OP_FAMILIES | programs.FAMILIES | onnx_files.FAMILIES
CASES = [case for family in FAMILIES.values() for case in family]
BY_NAME = {case.name: case for case in CASES}
