import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist

import gpuhc
from gpuhc.tree.storage import archive
from gpuhc.tree.storage.migration import migrate
from gpuhc.tree.storage.parts import put_together, take_apart
from tests.trees import AWKWARD_NAMES, DATA, blobs

POINTS = blobs(9)[0]


def manhattan(a, b):
    return np.abs(a - b).sum()


def mixed_table():
    return pd.DataFrame(
        {
            "name": AWKWARD_NAMES,
            "x": [1.5, 2, np.nan, 4, 5, 16, 17, 18, 29],
            "kind": list("aaabbbccc"),
            "grade": pd.Categorical(list("lhlhlhlhl"), ["l", "h"], ordered=True),
            "flag": np.arange(9) < 4,
            "note": list("rstuvwxyz"),
        }
    )


MIXED = {"metric": "gower", "label": "name", "columns": ["x", "kind", "grade", "flag"]}
INPUTS = {
    "array": (POINTS, {"sample_weight": np.arange(1, 10)}),
    "mixed": (mixed_table(), MIXED),
    "pairwise": (mixed_table(), {**MIXED, "missing": "pairwise"}),
    "minkowski": (POINTS.astype(np.float32), {"metric": "minkowski", "p": 3}),
    "precomputed": (pdist(POINTS), {"metric": "precomputed", "method": "ward.D"}),
    "sparse": (sparse.csr_array(POINTS), {"metric": "cosine"}),
    "columns": (POINTS, {"target": "columns"}),
    "listed": (
        sparse.diags_array(np.arange(8.0), offsets=1),
        {"metric": "precomputed", "unlisted": 9},
    ),
    "chained": (POINTS, {"connectivity": sparse.eye_array(9, k=1)}),
    "prepared": (mixed_table(), {"categories": "kind", "annotate": "note", "missing": "median"}),
    "stopped": (POINTS, {"max_height": 1.0}),
    "one row": (POINTS[:1], {}),
}


def assert_same(copy, tree):
    assert np.array_equal(copy.linkage, tree.linkage)
    assert (copy.names, copy.info, repr(copy)) == (tree.names, tree.info, repr(tree))
    k = max(min(3, len(tree.names)), tree.topology.n_parts)
    assert np.array_equal(copy.cut(k), tree.cut(k))
    assert copy.scores().equals(tree.scores())
    for part in ("sizes", "means", "quartiles", "shares", "medoids", "eta_squared"):
        assert getattr(copy.profile(k), part).equals(getattr(tree.profile(k), part)), part


@pytest.mark.parametrize("name", INPUTS)
def test_a_tree_comes_back_whole(name, tmp_path):
    data, options = INPUTS[name]
    tree = gpuhc.cluster(data, progress=lambda _: None, **options)
    tree.save(tmp_path / "tree")
    gpuhc.load(tmp_path / "tree").save(tmp_path / "tree")
    assert [file.name for file in tmp_path.iterdir()] == ["tree"]
    for copy in (gpuhc.load(tmp_path / "tree"), pickle.loads(pickle.dumps(tree))):
        assert_same(copy, tree)
        k = tree.topology.n_parts
        if tree.prepared.encoding:
            assert np.array_equal(copy.predict(data, k), tree.predict(data, k))
    with np.load(tmp_path / "tree", allow_pickle=False) as arrays:
        assert np.array_equal(dict(arrays)["linkage"], tree.linkage)


def test_format_1():
    """The file holds the "mixed" tree. A new format gets a new file, and this one stays."""
    tree = gpuhc.load(DATA / "format-1.npz")
    assert tree.names == AWKWARD_NAMES[:2] + AWKWARD_NAMES[3:]
    fresh = gpuhc.cluster(mixed_table(), **MIXED)
    np.testing.assert_allclose(tree.scores(), fresh.scores())
    assert tree.profile(3).shares.equals(fresh.profile(3).shares)
    assert tree.predict(mixed_table(), 3).tolist() == tree.cut(3).tolist() == fresh.cut(3).tolist()
    assert tree.prepared.carried["note"].tolist() == list("rstuvwxyz")


def format_2_tree():
    """What tests/data/format-2.npz was saved from."""
    options = {"label": "name", "categories": "kind", "annotate": "note", "log": "x"}
    options |= {"columns": ["x", "kind", "flag"], "standardize": "robust", "missing": "median"}
    tree = gpuhc.cluster(mixed_table(), sample_weight=np.arange(1, 10), max_height=4, **options)
    tree.remember(3, titles={1: "=Small"})
    return tree


def test_format_2():
    tree, fresh = gpuhc.load(DATA / "format-2.npz"), format_2_tree()
    assert tree.names == AWKWARD_NAMES
    np.testing.assert_allclose(tree.linkage, fresh.linkage)
    np.testing.assert_allclose(tree.prepared.points, fresh.prepared.points)
    assert np.isinf(tree.linkage[-1, 2])
    assert tree.cut().tolist() == tree.predict(mixed_table()).tolist() == fresh.cut(3).tolist()
    assert tree.titles()[1] == "=Small"
    assert tree.profile().sizes.sum() == 45
    assert tree.prepared.annotations["note"].tolist() == list("rstuvwxyz")
    assert (DATA / f"format-{archive.FORMAT_VERSION}.npz").exists()


def test_format_1s_unasked_columns_reach_no_new_file(tmp_path):
    def mark(outline):
        return np.frombuffer(outline.tobytes().replace(b'"r", "s"', b'"SECRET", "s"'), np.uint8)

    (tmp_path / "old.npz").write_bytes(rewritten(outline=mark))
    tree = gpuhc.load(tmp_path / "old.npz")
    assert tree.prepared.carried["note"][0] == "SECRET"
    tree.save(tmp_path / "new.npz")
    assert b"SECRET" not in (tmp_path / "new.npz").read_bytes() + pickle.dumps(tree)


def test_format_1s_images_are_numbers_and_have_no_traits():
    fresh = gpuhc.cluster(np.random.default_rng(0).integers(256, size=(9, 64)))
    parts = take_apart(fresh) | {"table.values": fresh.prepared.values.astype(object)}
    del parts["table.embedded"]
    tree = put_together(gpuhc.Tree, migrate(1, parts), None, fresh.settings)
    assert_same(tree, fresh)
    assert tree.has_embeddings


@pytest.mark.parametrize("rule", [{}, {"k": 3}, {"height": 1.0}, {"dynamic": True, "min_size": 3}])
def test_the_cut_and_its_titles_are_saved(rule, tmp_path):
    tree = gpuhc.cluster(blobs(40)[0])
    cut = tree.describe(**rule)
    tree.remember(cut, titles={1: "=First"})
    tree.save(tmp_path / "tree.npz")
    for copy in (gpuhc.load(tmp_path / "tree.npz"), pickle.loads(pickle.dumps(tree))):
        assert np.array_equal(copy.cut(), cut.labels)
        assert copy.titles() == cut.titles | {1: "=First"}
        assert copy.describe().how == cut.how


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32", "float64"])
@pytest.mark.parametrize("options", [{}, {"metric": "cosine"}, {"target": "columns"}])
def test_the_data_is_stored_once_in_its_own_type(dtype, options, tmp_path):
    data = np.random.default_rng(0).integers(1, 255, (200, 60)).astype(dtype)
    tree = gpuhc.cluster(data, **options)
    tree.save(tmp_path / "tree.npz")
    with np.load(tmp_path / "tree.npz") as arrays:
        assert [a.dtype for a in arrays.values() if a.ndim == 2 and a.size >= data.size] == [dtype]
    assert np.array_equal(gpuhc.load(tmp_path / "tree.npz").prepared.points, tree.prepared.points)


@pytest.mark.parametrize("removed", [False, True])
def test_a_mapped_file_that_was_replaced_is_not_referred_to(removed, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "LARGEST_COPY", 1000)
    monkeypatch.setattr("gpuhc.tables.prepare.watching.LARGEST_COPY", 0)
    points, path = blobs(900)[0], tmp_path / "points.npy"
    np.save(path, points)
    mapped = np.load(path, mmap_mode="r")
    path.unlink()
    if not removed:
        np.save(path, -points)
    archive.write_archive(tmp_path / "tree.npz", {"data": mapped})
    assert np.array_equal(archive.read_archive(tmp_path / "tree.npz")[1]["data"], points)


def test_a_function_must_be_given_again(tmp_path):
    tree = gpuhc.cluster(POINTS, metric=manhattan)
    tree.save(tmp_path / "tree.npz")
    bare = gpuhc.load(tmp_path / "tree.npz")
    assert np.array_equal(bare.cut(3), tree.cut(3))
    with pytest.raises(ValueError, match=r"load\(path, metric=manhattan\)"):
        bare.scores()
    assert_same(gpuhc.load(tmp_path / "tree.npz", metric=manhattan), tree)
    assert_same(pickle.loads(pickle.dumps(tree)), tree)
    with pytest.raises(ValueError, match="metric is gower"):
        gpuhc.load(DATA / "format-1.npz", metric=manhattan)


@pytest.mark.parametrize("standardize", [False, True])
def test_large_mapped_data_stays_in_its_file(standardize, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "LARGEST_COPY", 1000)
    monkeypatch.setattr("gpuhc.tables.prepare.watching.LARGEST_COPY", 0)
    old, new, points = tmp_path / "old", tmp_path / "new", blobs(900)[0]
    old.mkdir()
    np.save(old / "points.npy", points)
    tree = gpuhc.cluster(old / "points.npy", standardize=standardize)
    tree.save(old / "tree.npz")
    with np.load(old / "tree.npz") as arrays:
        assert points.shape not in [array.shape for array in arrays.values()]
    with pytest.raises(ValueError, match="holds the data of this tree"):
        tree.save(old / "points.npy")
    old.rename(new)
    assert_same(gpuhc.load(new / "tree.npz"), tree)

    labels = tree.cut(3)
    for damage, message in [
        (lambda file: np.save(file, points + 1), "has changed"),
        (lambda file: file.unlink(), "is gone"),
    ]:
        damage(new / "points.npy")
        assert np.array_equal(gpuhc.load(new / "tree.npz").cut(3), labels)
        with pytest.raises(ValueError, match=f"points.npy, which {message}"):
            gpuhc.load(new / "tree.npz").scores()


def rewritten(**changes):
    with np.load(DATA / "format-1.npz") as arrays:
        parts = dict(arrays)
    content = io.BytesIO()
    np.savez(content, **parts | {name: change(parts[name]) for name, change in changes.items()})
    return content.getvalue()


def without_method(outline):
    parts = json.loads(outline.tobytes())
    del parts["method"]
    return np.frombuffer(json.dumps(parts).encode(), np.uint8)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: rewritten(gpuhc_format=lambda version: version + 99), "Upgrade gpuhc"),
        (lambda: b"", "damaged"),
        (lambda: b"a,b\n1,2\n", "not a tree that gpuhc saved"),
        (lambda: rewritten()[:-200], "damaged"),
        (lambda: rewritten(linkage=np.zeros_like), "not a linkage matrix"),
        (lambda: rewritten(linkage=lambda rows: rows * [1, 1, np.nan, 1]), "damaged"),
        (lambda: rewritten(linkage=lambda rows: rows.astype(object)), "damaged"),
        (lambda: rewritten(**{"table.points": lambda rows: rows[1:]}), "numbers of rows"),
        (lambda: rewritten(outline=without_method), "damaged"),
    ],
)
def test_a_bad_file_gets_a_clear_error(content, message, tmp_path):
    (tmp_path / "tree.npz").write_bytes(content())
    with pytest.raises(ValueError, match=f"tree.npz.*{message}"):
        gpuhc.load(tmp_path / "tree.npz")


def test_a_flipped_bit_is_refused_or_harmless(tmp_path):
    content, tree = (DATA / "format-1.npz").read_bytes(), gpuhc.load(DATA / "format-1.npz")
    messages = []
    for place in range(0, len(content), 29):
        damaged = bytearray(content)
        damaged[place] ^= 1 << place % 8
        (tmp_path / "tree.npz").write_bytes(damaged)
        try:
            copy = gpuhc.load(tmp_path / "tree.npz")
        except ValueError as error:
            messages.append(str(error))
        else:
            assert np.array_equal(copy.linkage, tree.linkage)
            assert np.array_equal(copy.prepared.points, tree.prepared.points)
    assert messages
    assert all("tree.npz is damaged" in message for message in messages)


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    def fill_the_disk(file, **_):
        file.write(b"half")
        raise OSError("No space left on device")

    (tmp_path / "tree.npz").write_bytes(b"earlier")
    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        gpuhc.cluster(POINTS).save(tmp_path / "tree.npz")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]
