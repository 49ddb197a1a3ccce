"""What the command wrote, read back."""

import csv
from pathlib import Path

import openpyxl


def rows(path="out/labels.csv"):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def labels(path="out/labels.csv"):
    header, *body = rows(path)
    return [int(row[header.index("cluster")]) for row in body]


def snapshot(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def cells(path, sheet="Rows"):
    """A sheet's values, none of which may be a formula or a link."""
    found = list(openpyxl.load_workbook(path)[sheet].rows)
    assert not any(cell.data_type == "f" or cell.hyperlink for row in found for cell in row)
    return [[cell.value for cell in row] for row in found]
