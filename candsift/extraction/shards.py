"""Split one list of inputs among the jobs of an array, and tell when a job's share is missing."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from candsift.errors import CandsiftError

_MOST_NAMED, _MOST_SHARDS = 20, 1_000_000


class Shard(NamedTuple):
    """Job `number` of `total`. 0 and `total` are the same shard, so jobs may count from 0 or 1."""

    number: int
    total: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
        if not match or not int(match[1]) <= int(match[2]) > 0:
            raise CandsiftError(f"{text!r} is no shard; give I/N, with I from 1 to N or 0 to N-1")
        return cls(int(match[1]), int(match[2]))

    def includes(self, path: str) -> bool:
        # By name alone: jobs may list the files in different orders, or reach them by other mounts.
        # A CRC's low bits are linear in the name, which splits numbered files unevenly.
        return (_crc_of_name(path) * 0x9E3779B1 >> 16) % self.total == self.number % self.total

    def record(self, paths: Iterable[str]) -> str:
        """What its table keeps: I/N, and a checksum of the names of all the jobs' inputs."""
        return f"{self.number}/{self.total}:{sum(map(_crc_of_name, paths)) % 2**32:08x}"


def parse_record_from_name(table: str) -> str:
    """For a table that keeps none: one of version 1, or a CSV with no rows."""
    match = re.search(r"\.(\d+)-of-([1-9]\d*)\.\w+$", table)
    return f"{match[1]}/{match[2]}:" if match else ""


def merge_records(records: Iterable[str]) -> str:
    """The latest record of each shard."""
    return " ".join({_shard_of(each): each for each in " ".join(records).split()}.values())


def describe_gaps(records: Iterable[str]) -> list[str]:
    """What keeps these shards from adding up to whole inputs, in words."""
    runs: defaultdict[tuple[int, str], set[int]] = defaultdict(set)
    each_record = re.findall(r"(\d+)/([1-9]\d*):(\w*)", " ".join(records))
    for number, total, checksum in each_record:
        runs[int(total), checksum].add(int(number) % int(total))
    counts_from_0 = any(int(number) == 0 for number, _, _ in each_record)
    messages = []
    for (total, checksum), present in runs.items():
        others = [
            own for (size, sum_), own in runs.items() if size == total and not (sum_ and checksum)
        ]
        present = present.union(*others)
        numbers = range(total) if counts_from_0 else range(1, total + 1)
        if absent := [f"{n}/{total}" for n in numbers[:_MOST_SHARDS] if n % total not in present]:
            more = f" and {len(absent) - _MOST_NAMED:,} more" * (len(absent) > _MOST_NAMED)
            messages.append(f"Shard {', '.join(absent[:_MOST_NAMED])}{more} is missing")
    messages = list(dict.fromkeys(messages))
    if len(messages) > 1:
        return [
            f"{text}: the shards given do not match, being of other inputs or totals."
            for text in messages
        ]
    return [f"{text}, and so are its candidates." for text in messages]


def _shard_of(record: str) -> tuple[int, int]:
    number, total = map(int, record.partition(":")[0].split("/"))
    return number % total, total


def _crc_of_name(path: str) -> int:
    return zlib.crc32(path.rpartition("/")[2].encode(errors="surrogateescape"))
