"""Usage: python3 read_into_pandas.py PROFILE    Prints where a job's time goes, by rank and by kind of kernel."""

import io
import subprocess
import sys

import pandas


def table(profile: str, name: str) -> pandas.DataFrame:
    command = ["gpu-profile", "export", profile, "--format=csv", f"--table={name}", "-o", "-"]
    text = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    # Only an empty cell is unknown. A range may well be named "None".
    return pandas.read_csv(io.BytesIO(text), keep_default_na=False, na_values=[""])


profile = sys.argv[1]

ranks = table(profile, "ranks").set_index("rank")
shares = ranks[["compute_ns", "wait_ns", "idle_ns"]].div(ranks["span_ns"], axis=0)
print(shares.rename(columns=lambda name: name.replace("_ns", "_share")).round(3), end="\n\n")

kernels = table(profile, "kernel_table")
print(kernels.pivot_table("total_ns", index="rank", columns="class", aggfunc="sum").div(1e6).round(1), end="\n\n")

for finding in table(profile, "findings").itertuples():
    print(finding.kind, finding.text, sep=": ")
