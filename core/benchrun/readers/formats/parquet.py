"""Parquet files."""

from benchrun.datatypes.reader import Confidence, CoreReader, Reader
from benchrun.datatypes.records import Batches, Source
from benchrun.extras import import_optional
from benchrun.hooks.markers import hookimpl
from benchrun.readers.compression import read_first_bytes

_MAGIC = b"PAR1\x15"


@hookimpl
def benchrun_readers() -> list[Reader]:
    return [
        CoreReader(
            name="parquet",
            read=read_parquet,
            suffixes=[".parquet"],
            detect=detect_parquet,
            dataset_rank=0,
        )
    ]


def detect_parquet(source: Source) -> Confidence:
    return Confidence.CERTAIN if read_first_bytes(source).startswith(_MAGIC) else Confidence.NONE


def read_parquet(source: Source) -> Batches:
    import_optional("pyarrow.parquet", "parquet", f"reading {source.name}")
    from benchrun.readers.arrow import read_parquet_batches

    return read_parquet_batches(source)
