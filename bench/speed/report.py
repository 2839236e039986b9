"""The tables that end a run of the speed benchmarks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import geometric_mean

from bench.speed.comparisons import Case, Comparison

_ROW = "  {:<24}{:<30}{:>10}{:>10}{:>9}{:>10}{:>10}"
_LEGEND = (
    "Times are medians; ratio is the peer's time over ours. A gap is the distance of a",
    "result's objective above the lowest that any method reached for that objective.",
    "'-' means that no other method in this run had the same objective.",
    "For a single pass, the gap is between checksums of risk, gradient and Hessian.",
)


@dataclass
class Results:
    """What has been measured so far."""

    seconds: dict[Case, float] = field(default_factory=dict)
    values: dict[Case, float] = field(default_factory=dict)
    memory: dict[Case, tuple[int, int]] = field(default_factory=dict)  # extra, X

    def gap(self, case: Case) -> str:
        rivals = [
            value
            for other, value in self.values.items()
            if other.problem == case.problem
            and other.method.objective == case.method.objective
        ]
        return f"{self.values[case] - min(rivals):.0e}" if len(rivals) > 1 else "-"


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.2f} ms"


def _comparison(comparison: Comparison, results: Results) -> Iterator[str]:
    seconds, rows, ratios = results.seconds, [], []
    for problem in comparison.problems:
        ours, *peers = comparison.cases(problem)
        peers = sorted(seconds.keys() & peers, key=seconds.__getitem__)
        if ours not in seconds or not peers:
            continue
        ratios.append(seconds[peers[0]] / seconds[ours])
        rows += [
            _ROW.format(
                str(problem),
                peer.method.name,
                _duration(seconds[ours]),
                _duration(seconds[peer]),
                f"{seconds[peer] / seconds[ours]:,.2f}x",
                results.gap(ours),
                results.gap(peer),
            )
            for peer in peers
        ]
    if not rows:
        return
    yield f"{comparison.title} ({comparison.ours.name}; threads: {comparison.threads})"
    yield _ROW.format("problem", "peer", "ours", "theirs", "ratio", "gap", "peer's")
    yield from rows
    mean = geometric_mean(ratios)
    summary = f"  Against the fastest peer: {mean:,.2f}x"
    if len(ratios) > 1:
        summary += f" (geometric mean; lowest {min(ratios):,.2f}x)"
    if comparison.target:
        verdict = "met" if mean >= comparison.target else "MISSED"
        if len(ratios) < len(comparison.problems):
            verdict = "not judged, as some problems did not run"
        summary += f". Target {round(comparison.target, 2):g}x: {verdict}"
    yield summary
    yield ""


def report(comparisons: list[Comparison], results: Results) -> Iterator[str]:
    """The lines to print."""
    for comparison in comparisons:
        yield from _comparison(comparison, results)
    if results.memory:
        yield "Peak resident memory of a fit, beyond its input"
        for case, (extra, size) in results.memory.items():
            yield (
                f"  {case.problem!s:<24}{case.method.name:<30}"
                f"{extra / 1e6:>7.1f} MB{extra / size:>10.0%} of X"
            )
        yield ""
    yield from _LEGEND
