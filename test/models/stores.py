"""The files of output layers and of SINGA 0.3's older input layers."""

import array
import ctypes
import struct

from e2e.formats import field


def floats(values):
    return array.array("f", values).tobytes()


def read_kvfile(path):
    """Returns (key, value) pairs."""
    content, parts = path.read_bytes(), []
    while content:
        end = 8 + struct.unpack_from("<Q", content)[0]
        parts.append(content[8:end])
        content = content[end:]
    return list(zip(parts[::2], parts[1::2], strict=True))


def write_entries(path, values):
    """Writes a kvfile."""
    with path.open("wb") as file:
        for index, value in enumerate(values):
            for part in (str(index).encode(), value):
                file.write(struct.pack("<Q", len(part)) + part)


def write_shard(folder, shape, samples):
    """Writes (label, pixels) pairs for kShardData."""
    sizes = b"".join(field(1, size) for size in shape)
    folder.mkdir()
    write_entries(
        folder / "shard.dat",
        [field(5, sizes + field(2, label) + field(3, x)) for label, x in samples],
    )


class _Bytes(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("data", ctypes.c_char_p))


def write_lmdb(folder, shape, samples):
    """Writes (label, pixels) pairs as Caffe does."""
    library = ctypes.CDLL("liblmdb.so.0")

    def call(name, *arguments):
        if status := getattr(library, f"mdb_{name}")(*arguments):
            raise OSError(f"mdb_{name} gave {status}")

    folder.mkdir()
    store, change, table = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint()
    call("env_create", ctypes.byref(store))
    call("env_open", store, bytes(folder), 0, 0o644)
    call("txn_begin", store, None, 0, ctypes.byref(change))
    call("dbi_open", change, None, 0, ctypes.byref(table))
    sizes = b"".join(field(i + 1, size) for i, size in enumerate(shape))
    for index, (label, pixels) in enumerate(samples):
        entry = (b"%08d" % index, sizes + field(4, pixels) + field(5, label))
        call("put", change, table, *(ctypes.byref(_Bytes(len(p), p)) for p in entry), 0)
    call("txn_commit", change)
    library.mdb_env_close(store)
