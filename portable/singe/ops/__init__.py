"""The op families. Each file has its ops' checks, result shapes, gradients and decompositions."""
