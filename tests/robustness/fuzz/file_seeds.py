"""Seeds for the readers' targets. The first byte of each holds options, as in reader.h."""

import io
import itertools
import zipfile

import numpy as np
import safetensors.numpy
import scipy.sparse

MATRIX = np.array([[1, 0], [0, 2.5], [3, 4]], np.float32)
ARRAYS = {"x": MATRIX, "x2": MATRIX.astype(np.float16), "y": np.array([1, 0, 1])}


def with_options(*files):
    options = [0, 1, 3, 4, 8, 16, 24, 32, 64, 128, 129]
    return [bytes([bits]) + file for bits, file in itertools.product(options, files)]


def text():
    return with_options(
        b'Title,,\n\nx,x2,y\r\n1.5,2,"a\n""b"""\r\n-3e2, 4,c\r\n,,\r\n',
        b",0,1,2\n0,1.5,2.5,3.5\n1,4.5,5.5,True\n",
        b"sep=;\nx;y\n1,250;3\n2,5;NA\n",
        b"# x y\n1.0e+00 2\n3\t4\n# end",
        b"label\n1\n+2\n1.0\n",
        b'id,x,y\n1,"[0.5 1.\n 2.]",-1\n2,"{1,2,3}",0\n',
        b"3 2\n# 0.5 1.5 \n. . . 1 2\n 3 4e1\n",
        b"0,1.5,2.5,1\n1,.5,.5,0\n2,.5,.5,1\n3,.5,.5,2\n4,.5,.5,0\n",
    )


def json_lines():
    return with_options(
        b'{"x": [[1, 2.5]], "n": 1, "y": "a\\"[" }\n\n{"y": null, "x": [[3, -4e1]], "z": {}}',
        b'{"x": "[1, 2]", "x2": true, "y": 1}\r\n{"x": "(3, 4)", "x2": false, "y": 2.0}\r\n',
        b'{"x": {"type": 0, "size": 600, "indices": [7], "values": [1.5]}, "y": ["0.5"]}\n',
        b'{"x": {"type": 1, "values": [1, 2]}, "id": 1}\n',
    )


def vector():
    return [
        b"[[ 1.e-03 -2.]\n [3. 4.]]",
        b"tensor([0.5, 1.5], device='cpu', grad_fn=<A>)",
        b"[np.float32(0.5), np.float32(1.5)]",
        b'{"0.5","1"}',
        b"0.5;1.5;2",
    ]


def svmlight():
    return with_options(
        b"# note\n1 qid:2 1:0.5 7:-2 # 3:3\n-1\n2 3:1e3 3:1\n",
        b"# Column indices are zero-based\n1,2 0:1\n 900:2",
    )


def safetensors_file():
    return with_options(safetensors.numpy.save(ARRAYS), safetensors.numpy.save({"x": MATRIX}))


def npz():
    files = [io.BytesIO() for _ in range(5)]
    np.savez(files[0], MATRIX)
    np.savez_compressed(files[1], **ARRAYS)
    for file, form in zip(files[2:], ["csr", "csc", "coo"], strict=True):
        scipy.sparse.save_npz(file, scipy.sparse.coo_array(MATRIX).asformat(form))
    members = [
        b"".join(
            b"@@%s=%s" % (name[:-4].encode(), archive.read(name)) for name in archive.namelist()
        )
        for archive in map(zipfile.ZipFile, files)
    ]
    return with_options(*members, *(file.getvalue() for file in files))


FILE_TARGETS = {
    "text": text,
    "json": json_lines,
    "vector": vector,
    "svmlight": svmlight,
    "safetensors": safetensors_file,
    "npz": npz,
}
