"""Dtypes, layouts, storage, the tensor itself, and the `apply` that every op goes through."""
