"""Scripts that package singe for other runtimes, and start those runtimes."""
