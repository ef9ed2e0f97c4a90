"""Drives a profile's report.html in headless Chromium.

Usage: browser.py CHECK PROFILE [ARGUMENT...]. Every check also fails on a console error or a request.
"""

import json
import pathlib
import sys

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys


class Page:
    def __init__(self, driver, profile):
        self.driver = driver
        self.profile = profile
        self.summary = json.loads((profile / "summary.json").read_text())

    def one(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def press(self, section, label):
        path = f'//*[@id="{section}"]//*[self::button or self::a][text()="{label}"]'
        self.driver.find_element(By.XPATH, path).send_keys(Keys.ENTER)

    def column(self, section, title):
        """The values of a table's column, as they are sorted by."""
        return self.driver.execute_script(
            """const table = document.querySelector(`#${arguments[0]} table`);
            const index = [...table.tHead.rows[0].cells].findIndex((cell) => cell.textContent === arguments[1]);
            return [...table.tBodies[0].rows].map((row) => row.cells[index].dataset.value);""",
            section,
            title,
        )

    def numbers(self, section, title):
        return [float(value) if value else None for value in self.column(section, title)]

    def view(self):
        status = self.one("#view")
        return float(status.get_attribute("data-start")), float(status.get_attribute("data-end"))

    def picture(self, section):
        return self.driver.execute_script(f"return document.querySelector('#{section} canvas').toDataURL()")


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
    expected = "findings breakdown heat timeline layout collectives ranges counters kernels copies calls "
    expected += "host memory phases critical-path run placement trust"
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


def timeline(page):
    start, end = page.view()
    assert abs((end - start) / page.summary["steps"]["median_ns"] - 1.06) < 0.02
    before = page.picture("timeline")
    page.press("timeline", "Zoom in")
    assert abs(page.view()[1] - page.view()[0] - (end - start) / 2) < 1
    assert page.picture("timeline") != before
    canvas = page.one("#timeline canvas")
    canvas.send_keys("-", Keys.ARROW_RIGHT)
    assert abs(page.view()[0] - start - (end - start) / 10) < 1
    page.press("findings", "See the typical step")
    assert page.view() == (start, end)
    ActionChains(page.driver).drag_and_drop_by_offset(canvas, 100, 0).perform()
    assert page.view()[0] < start

    search = page.one("#timeline input")
    search.send_keys("LOAD_batch", Keys.ENTER)
    assert page.one("#matches").text == f"{len(page.summary['ranks']) * page.summary['steps']['count']} found"
    assert page.one("#tip").text.startswith("load_batch\n")
    search.clear()
    search.send_keys("ncclDev")
    tips = set()
    for _ in range(40):
        canvas.send_keys("p")
        tips.add(page.one("#tip").text.split("\n")[1].split(":")[0])
    assert tips == {"waiting for other ranks", "transfer"}, tips


def heat_map(page):
    rank = page.summary["findings"][0]["ranks"][0]
    canvas = page.one("#heat canvas")
    canvas.send_keys(Keys.ARROW_RIGHT * 4)
    assert page.one("#tip").text.startswith(f"rank {rank} on ") and "step 3 " in page.one("#tip").text
    before = page.view()
    canvas.send_keys(Keys.ENTER)
    assert page.view() != before
    ActionChains(page.driver).move_to_element(canvas).perform()
    assert "Slower than the other ranks by" in page.one("#tip").text
    light = page.picture("heat")
    page.one("#theme").click()
    assert page.picture("heat") != light


def says(page, *texts):
    assert page.driver.execute_script("return window.injected") is None
    assert not page.driver.find_elements(By.CSS_SELECTOR, "img, b")
    for text in texts:
        assert text in page.one("body").text, text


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
        """return Array.from({length: 160}, () => {
          arguments[0].dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowRight"}));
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


def opening_time(page):
    """Prints the milliseconds from the request to the second frame after the script has run."""
    script = "requestAnimationFrame(() => requestAnimationFrame(() => arguments[0](performance.now())))"
    print(round(page.driver.execute_async_script(script)))


def screenshot(page, path, height="1500", theme="light"):
    page.driver.set_window_size(1280, int(height))
    if theme == "dark":
        page.one("#theme").click()
    opening_time(page)
    page.driver.save_screenshot(path)


def main(check, profile, *arguments):
    options = webdriver.ChromeOptions()
    for flag in "headless", "no-sandbox", "disable-gpu", "disable-dev-shm-usage", "window-size=1280,900":
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    address = (pathlib.Path(profile) / "report.html").resolve().as_uri()
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        driver.get(address)
        for name in check.split(","):
            globals()[name](Page(driver, pathlib.Path(profile)), *arguments)
        assert (messages := driver.get_log("browser")) == [], messages
        events = [json.loads(entry["message"])["message"] for entry in driver.get_log("performance")]
        asked = {
            event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"
        }
        assert {url for url in asked if not url.startswith(("data:", "chrome"))} == {address}, asked


if __name__ == "__main__":
    main(*sys.argv[1:])
