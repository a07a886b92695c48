"""A user's kernel runs in the kernel language's interpreter."""

from ..core.compat import load

plan_kernel = load("kernel.interpreter").plan
