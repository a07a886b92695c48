"""Turning a graph into one flat list of steps, which C runs with no Python in between."""
