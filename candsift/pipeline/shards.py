"""Split one list of inputs among the jobs of an array."""

import re
import zlib
from typing import NamedTuple

from candsift.errors import CandsiftError


class Shard(NamedTuple):
    """Job `number` of `total`. 0 and `total` are the same shard, so jobs may count from 0 or 1."""

    number: int
    total: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        found = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
        if not found or not int(found[1]) <= int(found[2]) > 0:
            raise CandsiftError(f"{text!r} is no shard; give I/N, with I from 1 to N or 0 to N-1")
        return cls(int(found[1]), int(found[2]))

    def holds(self, path: str) -> bool:
        # By name alone: jobs may list the files in different orders, or reach them by other mounts.
        name = path.rpartition("/")[2].encode(errors="surrogateescape")
        # A CRC's low bits are linear in the name, which splits numbered files unevenly.
        return (zlib.crc32(name) * 0x9E3779B1 >> 16) % self.total == self.number % self.total
