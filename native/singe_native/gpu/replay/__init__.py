"""Compiled graphs on a GPU."""
