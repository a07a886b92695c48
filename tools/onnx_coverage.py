"""Rewrite the table of operators in docs/onnx.md: `python -m tools.onnx_coverage`."""

import re
from pathlib import Path

import onnx

from singe.onnx import operators

PAGE = Path(__file__).parent.parent / "docs" / "onnx.md"

_GENERATED = re.compile(r"(?s)(<!-- coverage -->\n).*(<!-- /coverage -->)")


def table():
    operators.find("")  # no family has it, so all of them load
    first, last = operators.OPSETS
    schemas = onnx.defs.get_all_schemas_with_history()
    standard = {each.name for each in schemas if not each.domain and each.since_version <= last}
    ours = set(operators.OPERATORS)
    prefix = operators.MICROSOFT
    rows = {
        f"Default domain, opsets {first} to {last}": ours & standard,
        "ONNX Runtime's additions to it": {name for name in ours - standard if not name.startswith(prefix)},
        f"`{prefix[:-1]}`": {name.removeprefix(prefix) for name in ours if name.startswith(prefix)},
        "Not supported in the default domain": standard - ours,
    }
    lines = [f"| {title} | {len(names)} | {', '.join(sorted(names))} |\n" for title, names in rows.items()]
    return "| Group | Count | Operators |\n|---|---|---|\n" + "".join(lines)


def page():
    return _GENERATED.sub(lambda match: match[1] + table() + match[2], PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(page())
