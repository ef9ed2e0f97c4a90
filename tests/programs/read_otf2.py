"""Usage: read_otf2.py FOLDER    Checks what otf2-print reads of an archive, and prints its sums as JSON.

It fails on any warning, on regions that do not nest, on time that runs back, and on a send, a receive or a
collective that a reader which pairs them by their order would find no partner for.
"""

import json
import re
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

Fields = dict[str, str]


def printed(folder: str, *options: str) -> list[str]:
    done = subprocess.run(["otf2-print", "-Werror", *options, f"{folder}/traces.otf2"], capture_output=True, text=True)
    assert done.returncode == 0 and not done.stderr and "INVALID" not in done.stdout, done.stderr or done.stdout
    return done.stdout.splitlines()


def fields_of(text: str) -> Fields:
    return dict(re.findall(r'(\w[\w .]*): ((?:".*?" <\d+>|[^,])*)', text))


def name(field: str) -> str:
    return field[field.index('"') + 1 : field.rindex('"')]


def reference(field: str) -> int:
    return int(field[field.rindex("<") + 1 : field.rindex(">")])


class Archive:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.defined: dict[str, dict[int, Fields]] = defaultdict(dict)
        self.members: dict[int, list[int]] = {}
        for line in printed(folder, "-G"):
            if found := re.match(r"([A-Z_]+) +(\d+) +(\w.*)", line):
                self.defined[found[1]][int(found[2])] = fields_of(found[3])
                if found[1] == "GROUP":
                    listed = re.split(r"Members?: ", found[3])[-1]
                    self.members[int(found[2])] = [int(one) for one in re.findall(r"<(\d+)>", listed)]

    def rank_of(self, location: int) -> int:
        return int(name(self.defined["LOCATION"][location]["Group"]).split()[1])

    def ranks_of(self, communicator: str) -> list[int]:
        group = reference(self.defined["COMM"][reference(communicator)]["Group"])
        return [self.rank_of(location) for location in self.members[group]]

    def events(self) -> Iterator[tuple[str, int, int, Fields, str]]:
        for line in printed(self.folder):
            if found := re.match(r"([A-Z_]+) +(\d+) +(\d+) *(.*)", line):
                yield found[1], int(found[2]), int(found[3]), fields_of(found[4]), found[4]


class Sums:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.open: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self.latest: dict[int, int] = {}
        self.events: Counter[int] = Counter()
        self.regions: dict[tuple[int, int], list[int]] = defaultdict(lambda: [0, 0])
        self.ends: dict[str, dict[tuple, list[int]]] = {"SEND": defaultdict(list), "RECV": defaultdict(list)}
        self.collectives: dict[str, dict[int, list[Fields]]] = defaultdict(lambda: defaultdict(list))
        self.requests: set[tuple[int, str]] = set()
        self.metrics: dict[str, list[float]] = defaultdict(list)

    def add(self, kind: str, location: int, time: int, fields: Fields, text: str) -> None:
        assert time >= self.latest.get(location, 0), f"time runs back on location {location}"
        self.latest[location] = time
        self.events[location] += 1
        rank = self.archive.rank_of(location)
        if kind == "ENTER":
            self.open[location].append((reference(fields["Region"]), time))
        elif kind == "LEAVE":
            region, start = self.open[location].pop()
            assert region == reference(fields["Region"]), f"regions cross on location {location}"
            self.regions[rank, region][0] += 1
            self.regions[rank, region][1] += time - start
        elif kind == "METRIC":
            self.metrics[name(text[text.index("(") :])].append(float(text.rstrip(")").split()[-1]))
        else:
            assert self.open[location], f"{kind} lies in no region"
            self.add_communication(kind, rank, fields)

    def add_communication(self, kind: str, rank: int, fields: Fields) -> None:
        if kind.endswith(("_REQUEST", "_ISEND")):
            self.requests.add((rank, fields["Request"]))
        elif "Request" in fields:
            self.requests.remove((rank, fields["Request"]))
        if "Operation" in fields:
            self.collectives[fields["Communicator"]][rank].append(fields)
        elif "Length" in fields:
            peer = self.archive.rank_of(reference(fields.get("Receiver") or fields["Sender"]))
            pair = (rank, peer) if "Receiver" in fields else (peer, rank)
            self.ends[kind[-4:]][*pair, fields["Communicator"], fields["Tag"]].append(int(fields["Length"]))

    def check(self) -> None:
        assert not any(self.open.values()), "a region is never left"
        for location, fields in self.archive.defined["LOCATION"].items():
            assert self.events[location] == int(fields["Events"]), f"location {location} miscounts its events"
        assert self.ends["SEND"] == self.ends["RECV"], "sends and receives differ"
        for communicator, by_rank in self.collectives.items():
            orders = {
                tuple((one["Operation"], one["Root"]) for one in by_rank[rank])
                for rank in self.archive.ranks_of(communicator)
            }
            assert len(orders) == 1, f"the ranks of {communicator} differ in their collectives"

    def as_json(self) -> dict[str, Any]:
        defined = self.archive.defined
        return {
            "nodes": [name(node["Name"]) for node in defined["SYSTEM_TREE_NODE"].values()],
            "locations": [[name(one["Group"]), name(one["Name"])] for one in defined["LOCATION"].values()],
            "regions": [
                {"rank": rank, "calls": calls, "total_ns": total}
                | {"name": re.match(r'"(.*?)" <\d+>', region["Name"])[1], "kind": name(region["Descr."])}
                | {"role": region["Role"], "paradigm": region["Paradigm"].split()[0].strip('"')}
                for (rank, number), (calls, total) in sorted(self.regions.items())
                for region in [defined["REGION"][number]]
            ],
            "messages": [
                {"from": key[0], "to": key[1], "communicator": name(key[2]), "bytes": size}
                for key, sizes in sorted(self.ends["SEND"].items())
                for size in sizes
            ],
            "collectives": [
                {"rank": rank, "operation": one["Operation"], "communicator": name(communicator)}
                | {"sent": int(one["Sent"]), "received": int(one["Received"])}
                | {"root": self.archive.rank_of(reference(one["Root"])) if "<" in one["Root"] else None}
                for communicator, by_rank in self.collectives.items()
                for rank, calls in sorted(by_rank.items())
                for one in calls
            ],
            "metrics": self.metrics,
        }


if __name__ == "__main__":
    printed(sys.argv[1], "--silent")
    sums = Sums(Archive(sys.argv[1]))
    for event in sums.archive.events():
        sums.add(*event)
    sums.check()
    print(json.dumps(sums.as_json()))
