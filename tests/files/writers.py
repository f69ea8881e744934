"""Ways to save a matrix of six columns, with the libraries that people use."""

import bz2
import gzip
import struct

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import safetensors.numpy
import scipy.sparse


def named(x):
    return pd.DataFrame(x).add_prefix("f")


def vectors(x, kind):
    return pa.table({"id": range(len(x)), "embedding": pa.array(x.tolist(), kind)})


def write_stream(table, path, rows=7, **options):
    with pa.ipc.new_stream(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=rows)


def tensors(x):
    return pa.table({"image": pa.FixedShapeTensorArray.from_numpy_ndarray(x.reshape(-1, 2, 3))})


def in_frames(content):
    """As pzstd writes: each frame follows one to skip, which holds its size."""
    frames = [pa.compress(part, "zstd", asbytes=True) for part in (content[:99], content[99:])]
    return b"".join(struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame for frame in frames)


LIST = pa.list_(pa.float32())
WRITERS = {
    "a.npy": lambda x, p: np.save(p, x),
    "images.npy": lambda x, p: np.save(p, np.asfortranarray(x.reshape(-1, 2, 3), ">f8")),
    "a.npz": lambda x, p: np.savez(p, x),
    "compressed.npz": lambda x, p: np.savez_compressed(p, x=x.reshape(-1, 3, 2), y=x[:, 0]),
    "savetxt.txt": lambda x, p: np.savetxt(p, x),
    "savetxt.txt.gz": lambda x, p: np.savetxt(p, x, header="a b c d e f", footer="the end"),
    "aligned.dat": lambda x, p: np.savetxt(p, x, "%20.12f", header="Measured in 2020"),
    "savetxt.csv": lambda x, p: np.savetxt(p, x, delimiter=",", header="a,b,c,d,e,f"),
    "pandas.csv": lambda x, p: pd.DataFrame(x).to_csv(p),
    "numbered.csv": lambda x, p: pd.DataFrame(x).to_csv(p, index=False),
    "indexed.csv": lambda x, p: pd.DataFrame(x).to_csv(p, header=False),
    "shuffled.csv": lambda x, p: named(x).set_axis(range(len(x), 0, -1)).to_csv(p),
    "reread.csv": lambda x, p: named(x).reset_index(names="Unnamed: 0").to_csv(p),
    "german.csv": lambda x, p: named(x).to_csv(p, sep=";", decimal=",", encoding="utf-8-sig"),
    "sheets.csv": lambda x, p: named(x).to_csv(p, decimal=",", index=False),
    "pandas.tsv": lambda x, p: named(x).to_csv(p, sep="\t"),
    "pandas.CSV.GZ": lambda x, p: p.write_bytes(gzip.compress(named(x).to_csv().encode())),
    "pandas.csv.bz2": lambda x, p: p.write_bytes(bz2.compress(named(x).to_csv().encode())),
    "pandas.csv.zst": lambda x, p: p.write_bytes(pa.compress(named(x).to_csv().encode(), "zstd")),
    "pandas.csv.lz4": lambda x, p: p.write_bytes(pa.compress(named(x).to_csv().encode(), "lz4")),
    "pzstd.csv.zst": lambda x, p: p.write_bytes(in_frames(named(x).to_csv().encode())),
    "pandas.jsonl.gz": lambda x, p: named(x).to_json(
        p, orient="records", lines=True, double_precision=15
    ),
    "arrow.csv": lambda x, p: pa.csv.write_csv(pa.table(named(x)), p),
    "pandas.parquet": lambda x, p: named(x).to_parquet(p),
    "index.parquet": lambda x, p: named(x).set_axis(np.arange(len(x)) ** 2).to_parquet(p),
    "id.parquet": lambda x, p: named(x).set_axis(pd.Index(x[:, 0], name="id")).to_parquet(p),
    "arrays.parquet": lambda x, p: pd.DataFrame({"text": "a", "vector": list(x)}).to_parquet(p),
    "list.parquet": lambda x, p: pq.write_table(vectors(x, LIST), p, 7, compression="zstd"),
    "fixed.PARQUET": lambda x, p: pq.write_table(vectors(x, pa.list_(pa.float64(), 6)), p),
    "large.parquet": lambda x, p: pq.write_table(vectors(x, pa.large_list(pa.float32())), p),
    "nested.parquet": lambda x, p: pq.write_table(vectors(x.reshape(-1, 2, 3), pa.list_(LIST)), p),
    "tensors.parquet": lambda x, p: pq.write_table(tensors(x), p),
    "no-extension": lambda x, p: named(x).to_parquet(p),
    "pandas.feather": lambda x, p: named(x).to_feather(p),
    "stream.arrow": lambda x, p: write_stream(vectors(x, pa.list_(pa.float32(), 6)), p),
    "zstd.arrow": lambda x, p: write_stream(tensors(x), p, compression="zstd"),
    "a.safetensors": lambda x, p: safetensors.numpy.save_file({"x": x}, p, {"format": "np"}),
    "csr.npz": lambda x, p: scipy.sparse.save_npz(p, scipy.sparse.csr_matrix(x)),
    "csc.npz": lambda x, p: scipy.sparse.save_npz(p, scipy.sparse.csc_array(x), False),
    "coo.npz": lambda x, p: scipy.sparse.save_npz(p, scipy.sparse.coo_array(x.astype(float))),
}
