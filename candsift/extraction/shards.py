"""Split one list of inputs among the jobs of an array, and notice when a job's table is missing.

Each job's part of the inputs is a shard. Its table keeps a record such as `2/3:0badcafe`: the
shard, and a checksum of the names of all the jobs' inputs. Records are separated by spaces.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from candsift.errors import CandsiftError

_MOST_SHARDS_NAMED = 20
# A damaged record must not make us count to billions.
_MOST_SHARDS_CHECKED = 1_000_000
# A CRC's low bits are linear in the name, which would split numbered files unevenly. They are mixed
# by Fibonacci hashing: multiply by about 2³² over the golden ratio, and drop the low bits.
_MIXING_FACTOR = 0x9E3779B1
_LOW_BITS_DROPPED = 16
_RECORD = re.compile(r"(?P<number>\d+)/(?P<total>[1-9]\d*):(?P<checksum>\w*)")


class Shard(NamedTuple):
    """Job `number` of `total`. 0 and `total` are the same shard, so jobs may count from 0 or 1."""

    number: int
    total: int

    @classmethod
    def parse(cls, text: str) -> "Shard":
        """Return the shard that text such as "2/3" names."""
        match = re.fullmatch(r"\s*(?P<number>\d+)\s*/\s*(?P<total>\d+)\s*", text)
        if match:
            number, total = int(match["number"]), int(match["total"])
            if total > 0 and number <= total:
                return cls(number, total)
        raise CandsiftError(f"{text!r} is not a shard; give I/N, with I from 1 to N or 0 to N-1")

    def includes(self, path: str) -> bool:
        """Return whether this job is the one to measure the file.

        Only the file's name decides, as jobs may list the files in different orders, or reach them
        through different mounts.
        """
        mixed = (_compute_name_crc(path) * _MIXING_FACTOR) >> _LOW_BITS_DROPPED
        return mixed % self.total == self.number % self.total

    def make_record(self, paths: Iterable[str]) -> str:
        """Return the record that this shard's table keeps, given the inputs of all the jobs."""
        checksum = sum(map(_compute_name_crc, paths)) % 2**32
        return f"{self.number}/{self.total}:{checksum:08x}"


class _ArrayJob(NamedTuple):
    """What the shards of one array job have in common."""

    total: int
    checksum: str
    """It is empty if the record was taken from the table's name."""

    def may_be(self, other: "_ArrayJob") -> bool:
        """Return whether the two could be one job. An unknown checksum fits any other."""
        has_unknown_inputs = not self.checksum or not other.checksum
        return self.total == other.total and (has_unknown_inputs or self.checksum == other.checksum)


def parse_record_from_name(table: str) -> str:
    """Return the record that a name such as features.2-of-3.h5 implies, or "".

    This is for a table that keeps none: one of version 1, or a CSV with no rows.
    """
    match = re.search(r"\.(?P<number>\d+)-of-(?P<total>[1-9]\d*)\.\w+$", table)
    return f"{match['number']}/{match['total']}:" if match else ""


def merge_records(records: Iterable[str]) -> str:
    """Join the records of several tables, keeping the latest of each shard."""
    latest = {}
    for match in _RECORD.finditer(" ".join(records)):
        number, total = int(match["number"]), int(match["total"])
        latest[Shard(number % total, total)] = match.group()
    return " ".join(latest.values())


def describe_missing_shards(records: Iterable[str]) -> list[str]:
    """Return a sentence for each array job of which these records lack some shards."""
    shards_by_job: defaultdict[_ArrayJob, set[int]] = defaultdict(set)
    first_number = 1
    for match in _RECORD.finditer(" ".join(records)):
        number, total = int(match["number"]), int(match["total"])
        shards_by_job[_ArrayJob(total, match["checksum"])].add(number % total)
        if number == 0:
            first_number = 0

    clauses = []
    for job in shards_by_job:
        present = set().union(*(own for other, own in shards_by_job.items() if job.may_be(other)))
        numbers = range(first_number, first_number + min(job.total, _MOST_SHARDS_CHECKED))
        missing = [f"{n}/{job.total}" for n in numbers if n % job.total not in present]
        if missing and _name_missing(missing) not in clauses:
            clauses.append(_name_missing(missing))
    if len(clauses) > 1:
        reason = "The shards given do not match: they are of different inputs or totals."
        return [f"{clause}. {reason}" for clause in clauses]
    return [f"{clause}, so some candidates are missing too." for clause in clauses]


def _name_missing(shards: list[str]) -> str:
    if len(shards) == 1:
        return f"Shard {shards[0]} is missing"
    names = ", ".join(shards[:_MOST_SHARDS_NAMED])
    if len(shards) > _MOST_SHARDS_NAMED:
        names += f" and {len(shards) - _MOST_SHARDS_NAMED:,} more"
    return f"Shards {names} are missing"


def _compute_name_crc(path: str) -> int:
    _, _, name = path.rpartition("/")
    return zlib.crc32(name.encode(errors="surrogateescape"))
