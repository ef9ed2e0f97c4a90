"""Checks of report.html's findings and tables. See page.py."""

import json

from page import run
from selenium.webdriver.common.by import By


def figures(page):
    ranks = page.summary["ranks"]
    page.press("breakdown", "Rank")
    if len(ranks) > 16:
        page.press("breakdown", "Show more")
    # The page has the steady steps.
    steps = page.summary["steps"]
    steady = steps["mean_ns"] * (steps["count"] - steps["warm_up"])
    for title, part in {"Compute": "compute", "Transfer": "transfer", "Copies": "copy", "Idle": "idle"}.items():
        shown = page.numbers("breakdown", title)
        assert len(shown) == min(len(ranks), 208), title
        for rank, time in zip(ranks, shown, strict=False):
            report = json.loads((page.profile / f"ranks/rank-{rank['rank']:05}.json").read_text())
            assert abs(time - report["shares"][part] * steady) < 1000, title
    collectives = [row["steady"] for row in page.summary["collectives"] if row["steady"]["calls"] > 0]
    assert sorted(page.numbers("collectives", "Waiting")) == sorted(row["wait_ns"] for row in collectives)
    ranges = [row for row in page.summary["ranges"] if row["steady"]["calls"] + row["steady"]["kernels"] > 0]
    assert page.numbers("ranges", "GPU") == [row["steady"]["gpu_ns"] / row["ranks"] for row in ranges]
    assert page.numbers("phases", "Steps") == [phase["steps"] for phase in page.summary["phases"]]
    if page.summary["communication"]:
        assert page.numbers("layout", "Exposed") == [row["exposed_ns"] for row in page.summary["communication"]]
    path = [part["length_ns"] for part in page.summary["critical_path"]]
    assert page.numbers("critical-path", "Time") == path[:500]
    if page.summary["findings"] and page.summary["ideal_step_ns"] is not None:
        assert "Save" in page.one("#findings").text and "fixed a step would take" in page.one("#findings").text
    for finding in page.summary["findings"]:
        assert finding["text"] in page.one("#findings").text
    sections = [section.get_attribute("id") for section in page.driver.find_elements(By.TAG_NAME, "section")]
    expected = "findings timeline steps breakdown heat idle layout collectives ranges counters kernels "
    expected += "memory copies calls host phases critical-path run placement trust"
    if not any(json.loads(path.read_text())["host_table"] for path in page.profile.glob("ranks/*.json")):
        expected = expected.replace("host ", "")
    if page.summary["memory"]["rank"] is None:
        expected = expected.replace("memory ", "")
    assert sections == expected.split(), sections


def copies_and_calls(page):
    """For a job in which each rank has the same kinds of copy and call."""
    reports = [json.loads(path.read_text()) for path in page.profile.glob("ranks/*.json")]

    def sums(table, key, field):
        rows = [row for report in reports for row in report[table] if row["steady"]["calls"] > 0]
        return {row[key]: sum(other["steady"][field] for other in rows if other[key] == row[key]) for row in rows}

    def shown(section, key, title):
        return dict(zip(page.column(section, key), page.numbers(section, title), strict=True))

    assert shown("copies", "Direction", "Bytes") == sums("copy_table", "direction", "bytes") != {}
    assert shown("calls", "Call", "Total") == sums("call_table", "name", "total_ns") != {}
    assert page.one("nav [href='#calls']").text == "CUDA calls"


def counters(page):
    name = "sm__pipe_tensor_cycles_active_realtime.avg.pct_of_peak_sustained_elapsed"
    ranges = [row for row in page.summary["ranges"] if row["path"] and "counters" in row]
    assert page.numbers("counters", "tensor") == [row["counters"]["values"][name] for row in ranges]
    captions = [
        table.get_attribute("aria-label") for table in page.driver.find_elements(By.CSS_SELECTOR, "#counters table")
    ]
    assert captions[:3] == ["ranges' counters", "kernels' counters", "steps' counters"], captions
    assert "1,980 MHz" in page.one("#counters").text


def tables(page):
    page.press("kernels", "Calls")
    calls = page.numbers("kernels", "Calls")
    assert calls == sorted(calls, reverse=True) and calls[0] > calls[-1]
    page.press("kernels", "Calls")
    assert page.numbers("kernels", "Calls") == sorted(calls)
    page.one("#kernels input").send_keys("GELU")
    assert sorted(page.column("kernels", "Kernel")) == ["gelu", "gelu_backward"]


def folded_stacks(page):
    groups = page.summary["findings"][0]["stacks"]
    folds = page.one("#findings .finding:has(details)").find_elements(By.TAG_NAME, "details")
    assert len(folds) == len(groups) > 0
    for fold, where in zip(folds, (group["where"] for group in groups), strict=True):
        assert where["file"] not in fold.text
        fold.find_element(By.TAG_NAME, "summary").click()
        shown = [row.text for row in fold.find_elements(By.TAG_NAME, "li")]
        assert shown == ["{file}:{line} in {function}".format(**frame) for frame in where["stack"]]
        assert fold.find_element(By.TAG_NAME, "strong").text == "{file}:{line} in {function}".format(**where)


def whole_run(page):
    """For the committed sample of a watch: it stalls, slows down, and hangs in the end."""
    watch = page.summary["watch"]
    assert page.column("watch", "Line") == ["train.py:141 in keep"]
    assert [card.text for card in page.driver.find_elements(By.CSS_SELECTOR, "#alerts strong") if card.text] == [
        alert["kind"] for alert in page.summary["alerts"]
    ]
    rows = page.driver.find_elements(By.CSS_SELECTOR, "#watch table[aria-label=ranks] tbody tr")
    assert len(rows) == len(watch["ranks"]) > 0
    canvas = page.one("#watch canvas")
    tips = page.driver.execute_script(
        """const box = arguments[0].getBoundingClientRect();
        return Array.from({length: box.width}, (_, x) => {
          const place = {clientX: box.left + x, clientY: box.top + 100, screenX: x, bubbles: true};
          arguments[0].dispatchEvent(new PointerEvent("pointermove", place));
          return document.getElementById("tip").textContent;
        }).join("\\n");""",
        canvas,
    )
    for text in ": 100 ms", ": 130 ms", ": 530 ms", "hang: Rank 1 has not entered":
        assert text in tips, text
    light = page.picture("watch")
    page.one("#theme").click()
    assert page.picture("watch") != light
    assert page.one("#timeline").is_displayed() == (page.summary["window"] is not None)
    if page.summary["windows"]:
        assert "window 2" in tips
        assert page.numbers("windows", "Steps") == [window["steps"] for window in page.summary["windows"]]
        links = [link.get_attribute("href") for link in page.driver.find_elements(By.CSS_SELECTOR, "#windows a")]
        assert links == [path.resolve().as_uri() for path in sorted(page.profile.glob("windows/*/report.html"))]


run(globals())
