"""Binary files that are damaged, pickled, or that claim more than they hold."""

import gzip
import io
import json
import pickle
import struct
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import varibatch
from tests.files.writers import WRITERS, write_stream


class Trap:
    """Unpickling this makes a file."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


def test_pickles_are_refused(reader, tmp_path, text):
    objects = np.array([Trap(tmp_path / "sprung")])
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", x=objects)
    text(pickle.dumps(objects), "a.pkl")
    text(pickle.dumps(objects), "dumped.npy")
    with zipfile.ZipFile(tmp_path / "torch.pt", "w") as archive:
        archive.writestr("torch/data.pkl", pickle.dumps(objects))
    for path in list(tmp_path.iterdir()):
        reader.refuse(path, "pickled")
    assert not (tmp_path / "sprung").exists()


def test_bfloat16_as_numpy_saves_it_is_named(reader, tmp_path):
    np.save(tmp_path / "halves.npy", np.ones((8, 4), np.int16).view("V2"))
    reader.refuse(tmp_path / "halves.npy", "bfloat16")


@pytest.mark.parametrize(
    "name", ["a.npz", "csr.npz", "a.safetensors", "list.parquet", "pandas.feather", "pandas.CSV.GZ"]
)
def test_a_truncated_file_is_refused(reader, tmp_path, features, name):
    path = tmp_path / name
    WRITERS[name](features, path)
    content = path.read_bytes()
    for size in 5, len(content) // 2, len(content) - 1:
        path.write_bytes(content[:size])
        reader.refuse(path, "truncated")


def test_a_stream_that_may_have_lost_batches_says_so(reader, tmp_path, features):
    path = tmp_path / "a.arrow"
    WRITERS["stream.arrow"](features, path)
    content = path.read_bytes()
    path.write_bytes(content[:-8])
    assert "no end marker" in reader.expect(path, features)
    path.write_bytes(content[:-20])
    reader.refuse(path, "truncated")
    path.write_bytes(content * 2)
    reader.refuse(path, "goes on after the end")


def test_a_changed_byte_fails_the_checksum(reader, tmp_path, features):
    np.savez(tmp_path / "a.npz", features)
    content = bytearray((tmp_path / "a.npz").read_bytes())
    content[500] ^= 1
    (tmp_path / "a.npz").write_bytes(content)
    reader.refuse(tmp_path / "a.npz", "checksum")


@pytest.mark.parametrize("write", [pq.write_table, write_stream])
@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([1.5, 2.5, None], "missing"),
        ([1.5, 2.5, float("nan")], "NaN"),
        ([[1, 2], [3, 4], None], "missing"),
        ([[1, 2], [3, 4], [5, None]], "missing"),
        ([[1, 2], [3, 4], [5]], "1 value where row 0 has 2"),
    ],
)
def test_a_bad_value_is_named_by_row_and_column(reader, tmp_path, write, values, cause):
    write(pa.table({"good": range(12), "bad": values[:2] * 5 + values[1:]}), tmp_path / "table")
    reader.refuse(tmp_path / "table", "column 'bad': row 11 (counting from 0)", cause)


def test_a_missing_label_is_named(reader, tmp_path):
    pd.DataFrame({"x": [1, 2], "y": ["a", None]}).to_parquet(tmp_path / "a.parquet")
    reader.refuse(tmp_path / "a.parquet", "column 'y'", "row 1", "missing", label_column="y")


def npy_claiming(shape):
    file = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue() + bytes(16)


def npz_claiming(shape=(2, 2), size=None):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", npy_claiming(shape))
        archive.filelist[0].file_size = size or archive.filelist[0].file_size
    return file.getvalue()


def sparse_claiming(shape):
    file = io.BytesIO()
    np.savez(file, format=b"coo", shape=shape, data=[1.0], row=[0], col=[0])
    return file.getvalue()


def safetensors_claiming(shape, end):
    header = json.dumps({"x": {"dtype": "F32", "shape": shape, "data_offsets": [0, end]}}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(16)


def arrow_claiming(write, count, encode):
    """A table of 12,345 rows whose every mention of that number is replaced."""
    file = io.BytesIO()
    write(pa.table({"x": np.zeros(12_345, np.int8)}), file)
    content = file.getvalue()
    if write is not pq.write_table:
        return content.replace(encode(12_345), encode(count))
    start = len(content) - 8 - struct.unpack("<I", content[-8:-4])[0]
    footer = content[start:-8].replace(encode(12_345), encode(count))
    return content[:start] + footer + struct.pack("<I", len(footer)) + b"PAR1"


def write_one_batch(table, file):
    write_stream(table, file, rows=None)


def thrift_integer(value):
    groups = [(2 * value >> shift) & 127 for shift in range(0, (2 * value).bit_length(), 7)]
    return bytes([group | 128 for group in groups[:-1]] + groups[-1:])


CLAIMS = {
    "npy": (npy_claiming((10**9, 10**3)), "truncated"),
    "gzipped npy": (gzip.compress(npy_claiming((10**9, 10**3))), "truncated"),
    "npz shape": (npz_claiming((2**40, 2**40)), "truncated"),
    "npz size": (npz_claiming(size=2**30), "claims 1073741824 bytes"),
    "sparse rows": (sparse_claiming((10**7, 10**5)), "rows for only 1 entries"),
    "sparse columns": (sparse_claiming((10, 10**12)), "above the limit"),
    "svmlight column": (b"1 999999999999:1\n", "above the limit"),
    "safetensors shape": (safetensors_claiming([10**9, 10**9], 16), "truncated"),
    "safetensors offsets": (safetensors_claiming([10**9], 4 * 10**9), "truncated"),
    "parquet": (arrow_claiming(pq.write_table, 10**12, thrift_integer), "MiB"),
    "arrow": (arrow_claiming(write_one_batch, 10**12, struct.Struct("<q").pack), "truncated"),
}


def views_of_views(levels):
    """Each list holds the 1,000 lists of the level below, which all hold the same."""
    column = pa.array(np.ones(1000, np.float32))
    for _ in range(levels):
        column = pa.ListViewArray.from_arrays([0] * 1000, [1000] * 1000, column)
    file = io.BytesIO()
    write_one_batch(pa.table({"v": column}), file)
    return file.getvalue()


PAST_LIMITS = {
    "JSON nesting": (lambda: b'{"v": %s%s}\n' % (b"[" * 10**6, b"]" * 10**6) * 2, "64 levels"),
    "JSON over lines": (lambda: b'{"v": [{}\n' * 10**6, "valid JSON"),
    "JSON line": (lambda: b'{"v": "%s"}\n' % (b"a" * 2**25) * 2, "limit of 32 MiB"),
    "JSON vector": (lambda: b'{"v": [%s1]}\n' % (b"1," * 2**20) * 2, "limit of 1048576"),
    "text line": (lambda: b"1," * 2**24, "limit of 32 MiB"),
    "text cells": (lambda: b"1," * 2**22, "limit of 1048576"),
    "vector in a cell": (lambda: b'v\n"[%s1]"\n' % (b"1," * 2**21), "limit of 1048576"),
    "brackets in a cell": (lambda: b'v\n"%s1, 2]"\n' % (b"[" * 10**6), "not a whole vector"),
    "list views": (lambda: views_of_views(5), "limit of 1048576"),
    "compression": (lambda: pa.compress(bytes(2**24), "zstd", asbytes=True) * 1000, "MiB"),
}


@pytest.mark.parametrize("name", PAST_LIMITS)
def test_input_past_a_limit_is_refused_under_a_memory_cap(start_server, tmp_path, text, name):
    content, cause = PAST_LIMITS[name]
    server = start_server("--data-root", tmp_path, "--max-memory", "128MiB")
    before = server.memory("VmHWM")
    with server.client() as client, pytest.raises(varibatch.Error, match=cause):
        client.load("large", text(content(), "large"))
    assert server.memory("VmHWM") - before < 250e6


@pytest.mark.parametrize("name", CLAIMS)
def test_a_huge_claim_is_refused_before_memory_is_touched(start_server, tmp_path, text, name):
    content, cause = CLAIMS[name]
    server = start_server("--data-root", tmp_path)
    before = server.memory("VmHWM")
    with server.client() as client, pytest.raises(varibatch.Error, match=cause):
        client.load("claim", text(content, "claim"))
    assert server.memory("VmHWM") - before < 50e6
