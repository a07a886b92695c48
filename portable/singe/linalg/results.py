"""The named tuples that decompositions return."""

from ..ops.records import Record


class EigResult(Record):
    fields = ("eigenvalues", "eigenvectors")


class LstsqResult(Record):
    fields = ("solution", "residuals", "rank", "singular_values")


class LUResult(Record):
    fields = ("P", "L", "U")


class LUFactorResult(Record):
    fields = ("LU", "pivots")


class QRResult(Record):
    fields = ("Q", "R")


class SlogdetResult(Record):
    fields = ("sign", "logabsdet")


class SVDResult(Record):
    fields = ("U", "S", "Vh")
