"""Time gpuhc beside its peers, check every tree, and write docs/benchmarks.md."""

import argparse
import sys
from collections import Counter
from pathlib import Path
from time import perf_counter

from bench import page, results
from bench.jobs import Job, Run, Suite
from bench.suites import discover
from bench.worker import Figures, measure


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("filters", nargs="*", help="a suite's name, or words that 'suite: job' must all contain")
    add("--list", action="store_true", help="name the jobs, and run nothing")
    add("--page", action="store_true", help="write the page from stored results, and run nothing")
    add("--no-peers", action="store_true", help="time gpuhc alone, and store nothing")
    add("--rows", type=int, help="cut all data to this many rows, and store nothing")
    add("--results", type=Path, default=results.FOLDER, help="the folder for results")
    return parser.parse_args()


def select(suites: dict[str, Suite], filters: list[str]) -> list[tuple[str, Job]]:
    def matches(text: str, suite: str, job: Job) -> bool:
        if text in suites:
            return text == suite
        return all(word in f"{suite}: {job.name}" for word in text.split())

    return [
        (name, job)
        for name, suite in suites.items()
        for job in suite.jobs
        if (any(matches(text, name, job) for text in filters) if filters else not suite.on_request)
    ]


def run_jobs(
    suites: dict[str, Suite], chosen: list[tuple[str, Job]], options: argparse.Namespace
) -> bool:
    """Return whether all of gpuhc's runs finished and passed their checks."""
    measured: dict[str, Figures] = {}

    def figures(run: Run) -> Figures:
        key = repr([run.call, run.data, run.setup, run.patience, run.commit])
        if key not in measured:
            measured[key] = measure(run, options.rows)
            if "fault" in measured[key]:
                print(f"{run.label} is inexact: {measured[key]['fault']}", file=sys.stderr)
        return measured[key]

    sound, spent = True, Counter[str]()
    for name, job in chosen:
        start = perf_counter()
        others = {} if options.no_peers else job.others
        result = {
            "ours": figures(job.run),
            "others": {label: figures(run) for label, run in others.items()},
            "conditions": results.conditions(),
        }
        spent[name] += perf_counter() - start
        sound &= not page.is_broken(result)
        for row in page.job_rows(job, result):
            print(" | ".join(cell for cell in [name, *row] if cell), flush=True)
        if not (options.rows or options.no_peers):
            stored = results.read(options.results, name) | {job.name: result}
            current = [job.name for job in suites[name].jobs if job.name in stored]
            results.write(options.results, name, {job: stored[job] for job in current})
    print(*(f"{name} took {seconds:.0f} s." for name, seconds in spent.items()))
    return sound


def main() -> int:
    options = parse_arguments()
    suites = discover()
    chosen = [] if options.page else select(suites, options.filters)
    if options.list:
        print(*(f"{name}: {job.name}" for name, job in chosen), sep="\n")
        return 0
    if not results.gpu_name():
        chosen = [(name, job) for name, job in chosen if not suites[name].needs_gpu]
    if not chosen and not options.page:
        sys.exit("No job that can run here matches. See --list; the GPU's suites need a GPU.")
    sound = run_jobs(suites, chosen, options)
    if options.results == results.FOLDER and not (options.rows or options.no_peers):
        page.write(suites, options.results)
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
