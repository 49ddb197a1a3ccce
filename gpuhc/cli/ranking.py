"""What `compare` prints."""

import pandas as pd

from gpuhc.cli.conditions import show_conditions
from gpuhc.cli.terminal import show, show_line, show_table


def show_ranking(ranking: pd.DataFrame) -> None:
    headers = ["Method", "Metric", "Fit", "Coefficient", "k", "Silhouette", "Largest", "Aside"]
    rows = (
        (
            row.method,
            row.metric,
            f"{row.cophenetic_correlation:.3f}",
            f"{row.coefficient:.3f}",
            row.k,
            f"{row.silhouette:.3f}",
            f"{row.largest:.0%}",
            f"{row.set_aside:,}",
        )
        for row in ranking.itertuples()
    )
    show_table(headers, rows, text=headers[:2])
    show()
    show("Fit is the cophenetic correlation, and Largest the share of the largest of k clusters.")
    show("Aside counts the outliers in no cluster. With k = 1, the tree only peels off outliers.")
    if ranking["metric"].nunique() > 1:
        show("Only Fit can be compared across metrics.")
    if sampled := ranking["sampled"].max():
        show(f"The scores come from a sample of {sampled:,} rows.")
    if skipped := ranking.attrs["skipped"]:
        pairs = ", ".join(f"{method} on {metric}" for method, metric in skipped)
        show(f"Skipped {pairs}: the method needs Euclidean distances.")
    # Metrics that take categories use other columns than the rest.
    by_columns = {tuple(info["columns"]): info for info in ranking.attrs["info"].values()}
    for info in by_columns.values():
        show()
        if len(by_columns) > 1:
            show_line("Metric", info["metric"])
        show_conditions(info)
