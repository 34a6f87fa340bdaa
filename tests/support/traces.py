"""What the tests of gpu-memory's traces share, on hardware and on saved records."""

import csv
import io
from collections import Counter, namedtuple

import harness

SOURCE = "tests/gpu/memory/traced.cu"
WORDS = 1 << 12
FULL = range(32)

Access = namedtuple("Access", "launch kernel instruction time_ns sm warp block space kind size mask pieces")


def read(case, run):
    """The rows of `memlens trace`. A piece is an address and a size."""
    rows = []
    for row in csv.DictReader(io.StringIO(case.memlens("trace", run).stdout)):
        parts = (text.partition("+") for text in row["addresses"].split())
        pieces = tuple((int(address, 16), int(size or row["size"])) for address, _, size in parts)
        numbers = {key: int(row[key], 0) for key in ("instruction", "time_ns", "sm", "warp", "block", "size", "mask")}
        rows.append(Access(int(row["launch"]), row["kernel"], space=row["space"], kind=row["kind"], pieces=pieces, **numbers))
    return rows


def sectors(access):
    return sorted({s for address, size in access.pieces for s in range(address // 32, (address + size + 31) // 32)})


def check_against_counters(case, rows, launches):
    """Probes count and trace with separate code, so each checks the other."""
    by_launch = {launch["launch_index"]: [] for launch in launches}
    for row in rows:
        by_launch[row.launch].append(row)
    for launch in launches:
        own = by_launch[launch["launch_index"]]
        has_copies = any(row.size == 0 for row in own)
        for space in ("global", "local") if has_copies else ("global", "shared", "local"):
            some = [row for row in own if row.space == space]
            traced = {"requests": len(some), "active_lanes": sum(row.mask.bit_count() for row in some)}
            for kind, other in ("read", "write"), ("write", "read"):
                traced[f"{kind}_bytes"] = sum(size for row in some if row.kind != other for _, size in row.pieces)
            if space == "global":
                touched = [sectors(row) for row in some]
                traced["sectors"] = sum(map(len, touched))
                case.assertEqual(32 * len(set().union(*touched)), launch["working_set_bytes"], launch["name"])
            case.assertEqual(traced, {key: launch.get(space, {}).get(key, 0) for key in traced}, (launch["name"], space))


def expected_shapes():
    """(kernel, block, kind, mask, word indices) of each global access of the case "shapes", from its source."""

    def access(kernel, block, kind, lanes, word):
        return kernel, block, kind, sum(1 << lane for lane in lanes), tuple(map(word, lanes))

    for first in range(0, 12 * 64, 32):
        block = first // 64
        for kind, lanes, word in [("read", FULL, lambda i: i), ("read", FULL, lambda i: WORDS - 1 - 3 * i),
                                  ("read", FULL, lambda i: block), ("read", FULL, lambda i: i * i % WORDS),
                                  ("read", range(1, 32, 2), lambda i: 2 * i), ("read", range(5, 12), lambda i: 5 * i),
                                  ("atomic", FULL, lambda i: WORDS + i)]:
            yield access("shapes", block, kind, lanes, lambda lane: word(first + lane))
    for turn in FULL:
        yield access("dwindling", 0, "read", range(turn, 32), lambda lane: turn + lane * lane)
    yield access("dwindling", 0, "write", FULL, lambda lane: WORDS + lane)


def check_shapes(case, rows, base):
    traced = [(row.kernel, row.block, row.kind, row.mask, tuple((address - base) / 4 for address, _ in row.pieces))
              for row in rows if row.space == "global"]
    case.assertEqual(Counter(traced), Counter(expected_shapes()))
    case.assertEqual([row.mask for row in rows if row.kernel == "dwindling"][:32], [2**32 - 2**turn for turn in FULL])

    shared = [[address for address, _ in row.pieces] for row in rows if row.space == "shared"]
    start = min(map(min, shared))
    case.assertEqual(sorted(shared), [[start + 4 * ((first + lane) ^ 1) for lane in FULL] for first in [0] * 12 + [32] * 12])
    for block in range(12):
        places = {(row.sm, row.warp) for row in rows if row.kernel == "shapes" and row.block == block}
        case.assertEqual((len(places), len({sm for sm, _ in places})), (2, 1))


def check_reuse(case, rows, totals):
    """Against a plain LRU stack."""
    stack, distances = [], Counter()
    for sector in (sector for row in rows if row.space == "global" for sector in sectors(row)):
        if sector in stack:
            distance = stack.index(sector)
            distances[str(1 << distance.bit_length() >> 1)] += 1
            del stack[distance]
        stack.insert(0, sector)
    case.assertEqual(totals["first_touches"], len(stack))
    case.assertEqual({low: count for low, count in totals["reuse_distances"].items() if count}, distances)


def series_sums(case, run, metric):
    header, *samples = csv.reader(io.StringIO(case.memlens("export", run, "--format", "csv", "--metric", metric).stdout))
    sums = {name: sum(float(sample[i] or 0) for sample in samples) for i, name in enumerate(header) if i}
    return {name: total for name, total in sums.items() if total}


def check_activity(case, rows, run):
    case.assertEqual(series_sums(case, run, "requests_by_sm"), Counter(str(row.sm) for row in rows))
    # 24 warps make six full requests, one of 16 lanes and one of 7. Then one warp loses a lane a turn, and stores.
    lanes = Counter({f"{low}-{low + 3}": 4 for low in range(1, 29, 4)}) + Counter({"29-31": 3, "32": 2})
    case.assertEqual(series_sums(case, run, "requests_by_lanes"), lanes + Counter({"32": 24 * 6, "13-16": 24, "5-8": 24}))
    by_line = series_sums(case, run, "requests_by_line")
    source = (harness.ROOT / SOURCE).read_text().splitlines()
    atomic_line = 1 + next(n for n, line in enumerate(source) if "atomicAdd" in line)
    case.assertEqual((by_line[f"traced.cu:{atomic_line}"], sum(by_line.values())), (24, len(rows)))
