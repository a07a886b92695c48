"""Columns of text, for profiles and the command line."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


def tabulated(rows: "Sequence[Sequence[str]]", words: int) -> str:
    """Rows in aligned columns: the first `words` to the left, and the rest, which are numbers, to the right."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = []
    for row in rows:
        gaps = [" " * (width - len(cell)) for cell, width in zip(row, widths)]
        cells = [cell + gaps[place] if place < words else gaps[place] + cell for place, cell in enumerate(row)]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def bytes_text(count: float) -> str:
    for unit in ("B", "KB", "MB", "GB", "TB"):
        if count < 999.95 or unit == "TB":
            break
        count /= 1000
    return f"{count} B" if unit == "B" else f"{count:.1f} {unit}"


def seconds_text(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    return f"{seconds * scale:.2f} {unit}"
