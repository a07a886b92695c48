"""From figures to ratios, means, a table and a chart."""

from dataclasses import dataclass
from statistics import geometric_mean

from tabulate import tabulate

from .cases import OP_FAMILIES, Measured, Timed

_UNITS = {"seconds": [(1e-6, " us"), (1e-3, " ms"), (1, " s")], "bytes": [(1e6, " MB")], "ratio": [(1, "")]}
_RIVALS = ("numpy", "torch")
_OURS = {"singe", "compiled"}
_LEAST_ELEMENTS = 4096
_CALL_SECONDS = 2e-6  # under this, a time is that of the call and not of the work
_WORST = 12


def quantity(value, unit):
    scale, symbol = ([pair for pair in _UNITS[unit] if pair[0] <= value] or _UNITS[unit][:1])[-1]
    return f"{value / scale:.{3 if value / scale < 999 else 4}g}{symbol}"


@dataclass
class Result:
    family: str
    case: Timed | Measured
    figures: dict  # by library

    def cells(self, columns):
        return [quantity(self.figures[name], self.case.unit) if name in self.figures else "" for name in columns]

    def best(self, peers):
        return min(set(peers) & set(self.figures) - _OURS, key=self.figures.get, default=None)

    @property
    def ours(self):
        """singe's figure: compiled, where the case has both."""
        return self.figures.get("compiled", self.figures["singe"])

    def lead(self, peers=_RIVALS):
        """The best peer's figure divided by singe's."""
        return self.figures[self.best(peers)] / self.ours

    def lenient_lead(self):
        """The same, but against PyTorch alone where a peer's time is just that of a call."""
        trivial = self.figures[self.best(_RIVALS)] < _CALL_SECONDS and "torch" in self.figures
        return self.lead(["torch"] if trivial else _RIVALS)

    def counts(self):
        return self.family in OP_FAMILIES and self.case.elements >= _LEAST_ELEMENTS and self.best(_RIVALS)

    def verdict(self, peak=None):
        peers = sorted(set(self.figures) - _OURS, key=self.figures.get) if self.ours else []
        notes = [f"{self.lead([peer]):.2f}x {peer}" for peer in (peers if "compiled" in self.figures else peers[:1])]
        if rate := getattr(self.case, "flops", 0) and self.case.flops / self.ours:
            notes.append(f"({rate / 1e9:.4g} GFLOP/s" + (f", {rate / peak:.0%} of float32 peak)" if peak else ")"))
        return " ".join(notes)


def _by_family(results):
    families = {}
    for result in filter(Result.counts, results):
        families.setdefault(result.family, []).append(result)
    return families


def _mean(results, lead=Result.lead):
    return geometric_mean(map(lead, results))


def _table(rows, headers):
    return tabulate(rows, headers, "github", disable_numparse=True)


def summary(results):
    """Each family's geometric mean and the worst cases, as Markdown. Empty if no case counts."""
    families = _by_family(results)
    if not families:
        return ""
    rows, means = [], []
    for family, members in families.items():
        worst = min(members, key=Result.lead)
        means.append((_mean(members), _mean(members, Result.lenient_lead)))
        rows.append([family, len(members), *map("{:.2f}x".format, means[-1]), f"{worst.lead():.2f}x {worst.case.name}"])
    counted = sorted(filter(Result.counts, results), key=Result.lead)
    rows.append(
        ["**all**", len(counted), *(f"{geometric_mean(column):.2f}x" for column in zip(*means, strict=True)), ""]
    )
    headers = ["Family", "Cases", "Against the faster peer", "Calls under 2 us against PyTorch", "Worst case"]
    losses = [[each.case.name, f"{each.lead():.2f}x {each.best(_RIVALS)}"] for each in counted[:_WORST]]
    return f"{_table(rows, headers)}\n\n{_table(losses, ['Worst cases', 'Best peer / singe'])}\n"


def onnx_summary(results):
    """The geometric mean and the worst of the ONNX files. Empty if none was compared."""
    files = [each for each in results if each.family == "onnx" and "onnxruntime" in each.figures]
    leads = {each.case.name: each.lead(["onnxruntime"]) for each in files}
    if not leads:
        return ""
    mean, worst = geometric_mean(leads.values()), min(leads, key=leads.get)
    return f"{len(leads)} ONNX files: {mean:.2f}x ONNX Runtime, and at worst {leads[worst]:.2f}x ({worst})\n"


def markdown(results, columns, peak):
    rows = [[each.family, each.case.name, *each.cells(columns), each.verdict(peak)] for each in results]
    table = _table(rows, ["Family", "Case", *columns, "Best peer / singe"])
    return f"{summary(results)}\n{table}\n\n{onnx_summary(results)}"


def draw(results, path):
    """A row for each family, with a bar to its mean and a dot for each case."""
    from matplotlib.figure import Figure

    families = sorted(_by_family(results).items(), key=lambda item: _mean(item[1]))
    figure = Figure(figsize=(8, 1.2 + 0.28 * len(families)), layout="constrained")
    axes = figure.subplots()
    for position, (_, members) in enumerate(families):
        mean = _mean(members)
        axes.barh(position, mean - 1, left=1, height=0.65, color="#8fbce6" if mean >= 1 else "#f0a58f")
        axes.plot([each.lead() for each in members], [position] * len(members), ".", color="#22303c", markersize=5)
    axes.set_yticks(range(len(families)), [f"{family}  {_mean(members):.1f}x" for family, members in families])
    axes.set_xscale("log", base=2)
    axes.use_sticky_edges = False
    axes.margins(y=0.01)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.axvline(1, color="#22303c", linewidth=0.8)
    axes.grid(axis="x", alpha=0.3)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Speed over the faster of NumPy and PyTorch: means and cases")
    save_chart(figure, path)


def save_chart(figure, path):
    from matplotlib import rc_context

    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "singe"}):  # a small file, the same each time
        figure.savefig(path, metadata={"Date": None})
