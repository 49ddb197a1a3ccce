"""Write docs/benchmarks.md from the suites and their stored results."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from bench import chart, results
from bench.jobs import GB, Faster, Job, Memory, Seconds, Share, Suite, Target, Within
from bench.results import Result
from bench.worker import ROOT, Figures

PAGE = ROOT / "docs" / "benchmarks.md"
CHART = PAGE.with_suffix(".svg")
TEMPLATE = Path(__file__).with_name("page.md")
COLUMNS = ("Job", "Cold", "Warm", "Peak", "Beside", "Warm", "Peak", "Result", "Target", "Met")


def format_seconds(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 0.1 else ("ms", 1e3) if seconds >= 1e-4 else ("µs", 1e6)
    return f"{_three_digits(seconds * scale)} {unit}"


def format_bytes(size: float) -> str:
    return f"{_three_digits(size / GB)} GB" if size >= GB else f"{size / 1e6:.0f} MB"


def _three_digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def _cells(figures: Figures) -> list[str]:
    """Cold time, warm time and peak memory."""
    if "stopped_after" in figures:
        return ["", f"> {format_seconds(figures['stopped_after'])}", ""]
    if "warm" not in figures:
        return ["", "failed" if "failed" in figures else figures.get("unavailable", "not run"), ""]
    warm = format_seconds(figures["warm"]) + ("" if figures.get("exact", True) else " (inexact)")
    peak = format_bytes(figures["peak"])
    if figures.get("device_peak"):
        peak += f" + {format_bytes(figures['device_peak'])} GPU"
    return [format_seconds(figures["cold"]), warm, peak]


def judge(target: Target, result: Result) -> tuple[str, str, bool | None]:
    """Return the figure, the target, and whether it is met (None: unmeasured, or no target)."""
    ours = result.get("ours", {})
    if isinstance(target, Share):
        wanted = f"≤ {target.limit:.0%}" if target.limit else ""
        if "share" not in ours:
            return "", wanted, None
        met = ours["share"] <= target.limit if target.limit else None
        return f"{ours['share']:.1%} {target.what}", wanted, met
    if isinstance(target, Seconds | Memory):
        key, show = (
            ("warm", format_seconds) if isinstance(target, Seconds) else ("peak", format_bytes)
        )
        wanted = f"≤ {show(target.limit)}"
        if key not in ours:
            return "", wanted, None
        return show(ours[key]), wanted, ours[key] <= target.limit
    other = result.get("others", {}).get(target.other.label, {})
    sign, words = ("≥", "as fast") if isinstance(target, Faster) else ("≤", "the time")
    wanted = f"{sign} {target.factor:g}×" if target.factor else ""
    if "warm" in ours and "stopped_after" in other and isinstance(target, Faster):
        least = other["stopped_after"] / ours["warm"]
        met = True if target.factor and least >= target.factor else None
        return f"> {_three_digits(least)}× {words}", wanted, met
    if "warm" not in ours or "warm" not in other:
        return "", wanted, None
    if isinstance(target, Faster):
        ratio = other["warm"] / ours["warm"]
        met = ratio >= target.factor if target.factor else None
    else:
        ratio = ours["warm"] / other["warm"]
        met = ratio <= target.factor
    return f"{_three_digits(ratio)}× {words}", wanted, met


def is_broken(result: Result) -> bool:
    ours = result.get("ours", {})
    return "failed" in ours or ours.get("exact") is False


def job_rows(job: Job, result: Result) -> Iterator[list[str]]:
    """A row for each target. A wrong tree meets none of them, however fast."""
    own = [job.name, *_cells(result.get("ours", {}))]
    if not job.targets:
        yield [*own, *[""] * 5, "**no**" if is_broken(result) else ""]
    for target in job.targets:
        beside = ["", "", ""]
        if isinstance(target, Faster | Within):
            label = target.other.label
            beside = [label, *_cells(result.get("others", {}).get(label, {}))[1:]]
        figure, wanted, met = judge(target, result)
        verdict = "**no**" if met is False or is_broken(result) else "yes" if met else ""
        yield [*own, *beside, figure, wanted, verdict]
        own = [""] * len(own)


def table(header: tuple[str, ...], rows: list[list[str]]) -> str:
    return "\n".join(
        "| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows]
    )


def _conditions(measured: Iterable[Result]) -> str:
    runs: dict[tuple[str, str], set[str]] = {}
    for result in measured:
        given = result["conditions"]
        when = f"{given['date']} at commit {given['commit']}"
        runs.setdefault((given["machine"], given["software"]), set()).add(when)
    lines = [f"Measured on {', '.join(sorted(runs[key]))}: {'; '.join(key)}." for key in runs]
    return "\n".join(lines) or "This has not been run."


def headlines(suites: dict[str, Suite], folder: Path) -> Iterator[tuple[Job, Result, chart.Line]]:
    for name, suite in suites.items():
        by_job = results.read(folder, name)
        for job in suite.jobs:
            result, label = by_job.get(job.name, {}), next(iter(job.others), "")
            ours, peer = result.get("ours", {}), result.get("others", {}).get(label, {})
            seconds = peer.get("warm") or peer.get("stopped_after")
            if job.headline and "warm" in ours and seconds:
                time, peer_time = _cells(ours)[1], f"{label} {_cells(peer)[1]}"
                yield job, result, chart.Line(job.name, ours["warm"], time, seconds, peer_time)


def render(suites: dict[str, Suite], folder: Path) -> str:
    leading = list(headlines(suites, folder))
    conditions = _conditions(result for _, result, _ in leading)
    overview, missed, sections = [], [], []
    for name, suite in suites.items():
        by_job, rows = results.read(folder, name), []
        for job in suite.jobs:
            own = list(job_rows(job, by_job.get(job.name, {})))
            missed += [[job.name, row[4], *row[7:9]] for row in own if row[-1] == "**no**"]
            rows += own
        verdicts = [row[-1] for row in rows if row[-2] or row[-1]]
        counts = [str(verdicts.count(verdict)) for verdict in ("yes", "**no**", "")]
        overview.append([suite.title, f"`python -m bench {name}`", *counts])
        own_conditions = _conditions(by_job.values())
        notes = [suite.about] if own_conditions == conditions else [suite.about, own_conditions]
        sections += [f"## {suite.title}", *notes, table(COLUMNS, rows)]
    first_rows = [next(job_rows(job, result)) for job, result, _ in leading]
    opening = TEMPLATE.read_text(encoding="utf-8").format(
        headlines=table(
            ("Job", "gpuhc", "Peak", "Beside", "Time", "Result"),
            [[row[column] for column in (0, 2, 3, 4, 5, 7)] for row in first_rows],
        ),
        conditions=conditions,
        overview=table(("Suite", "Command", "Targets met", "Missed", "Not measured"), overview),
        missed=table(("Job", "Beside", "Result", "Target"), missed),
    )
    return "\n\n".join([opening.strip(), *sections]) + "\n"


def write(suites: dict[str, Suite], folder: Path) -> None:
    PAGE.write_text(render(suites, folder), encoding="utf-8")
    if lines := [line for *_, line in headlines(suites, folder)]:
        chart.draw(lines, CHART)
