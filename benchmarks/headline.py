"""Draw the README's chart from the table of models in docs/performance.md: `python -m benchmarks.headline`."""

from pathlib import Path

from matplotlib.figure import Figure

from .report import save_chart

DOCS = Path(__file__).parent.parent / "docs"

# A row of the table and the title of its panel; a column and the colour of its bars.
_MODELS = {"MiniLM-L6, 1×128": "MiniLM, 128 tokens", "ResNet-50": "ResNet-50", "MobileNetV2": "MobileNetV2"}  # noqa: RUF001
_MODELS |= {"ViT-small": "ViT-small"}
_LIBRARIES = {"singe, compiled": "#1565c0", "singe, eager": "#7fb2e8"}
_LIBRARIES |= dict.fromkeys(["OpenVINO", "ONNX Runtime", "PyTorch, eager"], "#b4bac2")


def milliseconds(page):
    """The time of each model in each library."""
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in page.splitlines() if line.startswith("|")]
    columns = next(row for row in rows if set(row) > set(_LIBRARIES))
    cells = {model: next(row for row in rows if row[0] == model) for model in _MODELS}
    return {
        model: [float(row[columns.index(library)].removesuffix(" ms")) for library in _LIBRARIES]
        for model, row in cells.items()
    }


def draw(times):
    figure = Figure(figsize=(8.6, 2.4), layout="constrained")
    figure.suptitle("Milliseconds for one inference on two CPU cores (shorter is better)", fontweight="bold")
    for axes, (model, values) in zip(figure.subplots(1, len(times), sharey=True), times.items(), strict=True):
        bars = axes.barh(list(_LIBRARIES), values, color=list(_LIBRARIES.values()), height=0.72)
        axes.bar_label(bars, fmt="{:.1f}", padding=3)
        axes.set_title(_MODELS[model], loc="left", fontsize=11)
        axes.set(xticks=[], xlim=(0, 1.3 * max(values)), ylim=(len(values) - 0.5, -0.5))
        axes.tick_params(left=False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    return figure


if __name__ == "__main__":
    save_chart(draw(milliseconds((DOCS / "performance.md").read_text(encoding="utf-8"))), DOCS / "models.svg")
