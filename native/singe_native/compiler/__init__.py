"""Compiles the kernel language: one renderer, a dialect for each target, and the CPU's own target."""
