"""Usage: read_export.py hta|nsys-ai PATH    Prints as JSON what that reader finds for each rank."""

import json
import os
import sys


def read_with_hta(folder):
    # Else it rounds every event inwards to whole microseconds.
    os.environ["HTA_DISABLE_NS_ROUNDING"] = "1"
    from hta.trace_analysis import TraceAnalysis

    analysis = TraceAnalysis(trace_dir=folder, include_last_profiler_step=True)
    kernel = analysis.t.symbol_table.get_sym_id_map()["kernel"]
    for _, row in analysis.get_temporal_breakdown(visualize=False).sort_values("rank").iterrows():
        events = analysis.t.get_trace(int(row["rank"]))
        durations = events[events["cat"] == kernel]["dur"]
        yield {
            "kernels": len(durations),
            "total_ns": round(durations.sum() * 1000),
            "span_ns": round(row["kernel_time(us)"] * 1000),
            "compute_ns": round(row["compute_time(us)"] * 1000),
            "idle_ns": round(row["idle_time(us)"] * 1000),
            "steps": len(analysis.t.get_iterations(int(row["rank"]))),
        }


def read_with_nsys_ai(path):
    import duckdb
    from nsys_ai import profile
    from nsys_ai.skills.registry import get_skill

    # DuckDB would download its SQLite extension. Without that, nsys-ai reads the file with Python's module.
    connect = duckdb.connect
    duckdb.connect = lambda *_, **__: connect(config={"enable_external_access": False})
    opened = profile.open(path)
    ranges = {row["nvtx_text"] for row in get_skill("nvtx_kernel_map").execute(opened.query_conn(), limit=1000)}
    for device in opened.meta.devices:
        kernels = opened.kernels(device)
        yield {
            "kernels": len(kernels),
            "total_ns": sum(kernel["end"] - kernel["start"] for kernel in kernels),
            "ranges": sorted(ranges),
        }


if __name__ == "__main__":
    print(json.dumps(list({"hta": read_with_hta, "nsys-ai": read_with_nsys_ai}[sys.argv[1]](sys.argv[2]))))
