"""Keeping the rows that a task is fed: in memory while the allowance lasts, and then in a file."""

import mmap
import threading
from typing import IO, Any

import pyarrow as pa

from duckmine.compute.allowance import DISK, MEMORY, Allowance
from duckmine.compute.task import Task

_BATCHES_PER_BLOCK, _BLOCK_BYTES = 16, 8 << 20
# The rest of the allowance is for computing.
_SHARE_OF_MEMORY = 0.5


class Gathering(Task):
    """Keeps each input's rows."""

    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__(options)
        self._piles: dict[str, Pile] = {}

    def feed(self, part: str, rows: pa.Array) -> None:
        (self._piles.get(part) or self._piles.setdefault(part, Pile(self.allowance))).add(rows)

    def batches(self, part: str) -> list[pa.Array]:
        """An input's rows, in no order. It is the same list each time: empty it to free them."""
        return self._piles[part].finished() if part in self._piles else []


class Pile:
    """Batches of one type, which count against the allowance for as long as the pile lives.

    DuckDB's batch is freed only with its last column. So batches are joined into blocks whose columns can be freed
    one by one.
    """

    def __init__(self, allowance: Allowance) -> None:
        self._allowance, self._lock = allowance, threading.Lock()
        self._blocks: list[pa.Array] = []
        self._loose: list[pa.Array] = []
        self._batch_bytes, self._claimed, self._written = 0, 0, 0
        self._file: IO[bytes] | None = None
        self._schema: pa.Schema = None

    def add(self, rows: pa.Array) -> None:
        with self._lock:
            if not self._loose:
                self._batch_bytes = rows.get_total_buffer_size()
            self._loose.append(rows)
            if len(self._loose) < _BATCHES_PER_BLOCK and len(self._loose) * self._batch_bytes < _BLOCK_BYTES:
                return
            loose, self._loose = self._loose, []
        block = pa.concat_arrays(loose, pa.system_memory_pool())
        size = block.get_total_buffer_size()
        with self._lock:
            if MEMORY.claim(size, self._allowance.memory * _SHARE_OF_MEMORY):
                self._claimed += size
                self._blocks.append(block)
            else:
                self._write(pa.record_batch([block], ["rows"]))

    def finished(self) -> list[pa.Array]:
        if self._loose:
            self._blocks.append(pa.concat_arrays(self._loose) if len(self._loose) > 1 else self._loose[0])
        self._loose = []
        if self._file:
            with self._file as file:
                mapping = mmap.mmap(file.fileno(), self._written, access=mmap.ACCESS_READ)
            DISK.repay_with(mapping, self._written)
            self._file, self._written = None, 0
            messages = pa.ipc.MessageReader.open_stream(pa.py_buffer(mapping))
            self._blocks += [pa.ipc.read_record_batch(message, self._schema).column(0) for message in messages]
        return self._blocks

    def _write(self, batch: pa.RecordBatch) -> None:
        self._file, self._schema = self._file or self._allowance.new_file(), batch.schema
        message = memoryview(batch.serialize(pa.system_memory_pool()))
        with self._allowance.writing(size := len(message)):
            while message:
                message = message[self._file.write(message) :]
        self._written += size

    def __del__(self) -> None:
        MEMORY.repay(self._claimed)
        DISK.repay(self._written)
        if self._file:
            self._file.close()
