"""Checks of the charts of report.html, and of diff's page. See page.py."""

import itertools
import json
import pathlib
import re

from page import Page, run
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.ui import Select, WebDriverWait

# A change of the theme redraws every canvas.
DRAWN_TEXTS = """
const canvases = [...document.querySelectorAll(arguments[0])];
const found = canvases.map(() => []);
const prototype = CanvasRenderingContext2D.prototype;
const fillText = prototype.fillText;
prototype.fillText = function (text, x, y) {
  const right = x + this.measureText(text).width;
  const isCut = x < 0 || right > this.canvas.clientWidth + 1 || y < 6 || y > this.canvas.clientHeight - 6;
  found[canvases.indexOf(this.canvas)]?.push({text, left: x, right, y, isCut});
};
document.dispatchEvent(new Event("themechange"));
prototype.fillText = fillText;
document.dispatchEvent(new Event("themechange"));
return found;"""


def labels(page: Page, selector: str) -> list[str]:
    return [label["text"] for label in page.driver.execute_script(DRAWN_TEXTS, f"{selector} canvas")[0]]


def tip_after(page: Page, selector: str, *keys: str) -> str:
    page.one(f"{selector} canvas").send_keys(*keys)
    return page.one("#tip").get_attribute("textContent")


def nanoseconds(text: str) -> float:
    """Of the first time in the text."""
    sign, number, unit = re.search(r"(\u2212?)([\d.]+) (ns|\u00b5s|ms|s)\b", text).groups()
    return (-1 if sign else 1) * float(number) * {"ns": 1, "\u00b5s": 1e3, "ms": 1e6, "s": 1e9}[unit]


def is_about(text: str, expected: float) -> bool:
    return abs(nanoseconds(text) - expected) <= 0.006 * abs(expected)


def select(page: Page, key: str) -> Select:
    return Select(page.one(f"[data-choice='{key}']"))


def pointer_at(page: Page, canvas: WebElement, across: float, y: float) -> ActionChains:
    """`across` is a part of the canvas's width, and `y` is in pixels from its top."""
    page.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", canvas)
    x, y = (across - 0.5) * canvas.size["width"], y - canvas.size["height"] / 2
    return ActionChains(page.driver, duration=0).move_to_element_with_offset(canvas, round(x), round(y))


def await_heat(page: Page) -> None:
    page.driver.execute_script("document.getElementById('heat').scrollIntoView()")
    WebDriverWait(page.driver, 60, 0.05).until(lambda _: page.one("#heat [data-scale]").text)


def reload_link(page: Page, last_key: str) -> None:
    WebDriverWait(page.driver, 60, 0.05).until(lambda driver: f"{last_key}=" in driver.current_url)
    page.driver.refresh()


def clear_labels(page: Page, *_: str) -> None:
    """No chart's text is cut or lies on another, in a narrow window or in a wide one."""
    for width in 800, 2560, 1280:
        page.resize(width, 900)
        charts = page.driver.execute_script(DRAWN_TEXTS, "section:not(#timeline):not([hidden]) canvas")
        assert charts and all(charts)
        for drawn in charts:
            assert not [label for label in drawn if label["isCut"]], drawn
            for a, b in itertools.combinations([label for label in drawn if len(label["text"]) > 1], 2):
                assert a["right"] <= b["left"] or b["right"] <= a["left"] or abs(a["y"] - b["y"]) >= 12, (a, b)
        assert page.driver.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def step_times(page: Page, *_: str) -> None:
    """For a job with a start-up, evaluations and stalls."""
    rows = page.summary["step_table"]
    tips = [tip_after(page, "#steps", key) for key in [Keys.HOME] + [Keys.ARROW_RIGHT] * (len(rows) - 1)]
    for row, tip in zip(rows, tips, strict=True):
        assert tip.startswith(f"step {row['step']}, at ") and is_about(tip, row["start_ns"]), (row, tip)
        assert is_about(tip.split(": ")[1], row["length_ns"]), (row, tip)
    stalls = [row["step"] for row, tip in zip(rows, tips, strict=True) if "a stall" in tip]
    assert stalls == sorted(row["step"] for row in page.summary["steps"]["outliers"]) != []
    whole = labels(page, "#steps")
    assert {"start-up", "other"} <= {label.split()[0] for label in whole}, whole
    page.one("#steps canvas").send_keys(Keys.ENTER)
    start, end = page.view()
    assert start <= rows[-1]["start_ns"] + rows[-1]["length_ns"] / 2 <= end
    pointer_at(page, page.one("#steps canvas"), 0.5, 100).click_and_hold().move_by_offset(150, 0).release().perform()
    zoomed = labels(page, "#steps")
    reload_link(page, "steps.zoom")
    assert labels(page, "#steps") == zoomed != whole
    page.press("steps", "Show the whole run")
    assert labels(page, "#steps") == whole


def heat_map(page: Page, *_: str) -> None:
    """For a job of 2 stages, 4 replicas and 2 tensor ranks, with one straggler."""
    await_heat(page)
    [rank] = page.summary["findings"][0]["ranks"]
    drawn = labels(page, "#heat")
    assert {"stage 0", "stage 1", "\u25c0"} <= set(drawn) and drawn[drawn.index("\u25c0") + 1] == f"rank {rank}"
    tip = tip_after(page, "#heat", Keys.ARROW_RIGHT * 4)
    assert tip.startswith(f"rank {rank} on ") and "\nstep 3: " in tip, tip
    peer = tip_after(page, "#heat", Keys.ARROW_UP * 3)
    assert nanoseconds(tip.split("peers by")[1]) > 5e6 and re.search(r"peers by: (0|\d+ \u00b5s)\n", peer), peer
    page.one("#heat canvas").send_keys(Keys.ENTER)
    start, end = page.view()
    assert start <= page.summary["step_table"][3]["start_ns"] + 1e6 <= end
    select(page, "heat.order").select_by_value("data group")
    select(page, "heat.colour").select_by_value("idle")
    reload_link(page, "heat.colour")
    await_heat(page)
    in_order = [int(label[5:]) for label in labels(page, "#heat") if label.startswith("rank ")][:-1]
    groups = [group["ranks"] for group in page.summary["layout"]["groups"] if group["role"] == "data"]
    assert in_order == sum(groups, []) != sorted(in_order)
    pointer_at(page, page.one("#heat canvas"), 0.5, 20).perform()
    report = json.loads((page.profile / "ranks/rank-00000.json").read_text())
    tip = page.one("#tip").text
    row = report["step_table"][int(re.search(r"step (\d+)", tip)[1])]
    assert abs(nanoseconds(tip.split("\nidle:")[1]) - row["idle_ns"]) < row["length_ns"] / 100, (tip, row)


def idle_total(page: Page, *_: str) -> None:
    summary = page.summary
    tip = tip_after(page, "[data-chart=idle]", Keys.ARROW_DOWN)
    assert is_about(tip.split("\n")[1], summary["shares"]["idle"] * summary["steps"]["mean_ns"]), tip


def flame(page: Page, *_: str) -> None:
    """For a real job whose first finding is a straggler at a line."""
    finding = page.summary["findings"][0]
    where = finding["where"]
    line = f"{pathlib.Path(where['file']).name}:{where['line']} in {where['function']}"
    page.one("[data-chart=peers] input").send_keys(line)
    report = json.loads((page.profile / f"ranks/rank-{finding['ranks'][0]:05}.json").read_text())
    at_line = sum(row["idle_ns"] for row in report["host_table"] if row["line"] == where["line"])
    steps = page.summary["steps"]["count"] - page.summary["steps"]["warm_up"]
    assert is_about(page.one("[data-chart=peers] [role=status]").text, at_line / steps)
    [label] = [label for label in labels(page, "[data-chart=peers]") if label.startswith(line)]
    assert nanoseconds(label[len(line) :]) > 0.9 * at_line / steps, label

    [box] = [box for box in page.driver.execute_script(DRAWN_TEXTS, "#idle canvas")[0] if line in box["text"]]
    canvas = page.one("#idle canvas")
    whole = labels(page, "#idle")
    pointer_at(page, canvas, (box["left"] + 5) / canvas.size["width"], box["y"]).click().perform()
    assert page.one("#tip").text.startswith(line) and "your code" in page.one("#tip").text
    zoomed = labels(page, "#idle")
    reload_link(page, "idle.zoom")
    assert labels(page, "#idle") == zoomed != whole
    assert page.one("[data-chart=peers] input").get_attribute("value") == line
    assert tip_after(page, "#idle", Keys.ARROW_DOWN).startswith(line)
    assert tip_after(page, "#idle", Keys.ARROW_DOWN * 20).startswith(finding["reason"])
    page.one("#idle canvas").send_keys(Keys.ESCAPE)
    assert labels(page, "#idle") == whole


def iterations(page: Page, *_: str) -> None:
    names = {tip_after(page, "#steps", Keys.ARROW_RIGHT).split()[0] for _ in range(60)}
    assert names == {kind["kind"] for kind in page.summary["iterations"]}, names
    assert not page.one("#heat").is_displayed()


def stays_text(page: Page) -> None:
    assert page.driver.execute_script("return window.injected") is None
    assert not page.driver.find_elements(By.CSS_SELECTOR, "img, b")


def traced_charts(page: Page, name: str) -> None:
    """For the trace of charts.bats, which has that name wherever a trace can."""
    assert tip_after(page, "[data-chart=idle]", Keys.ARROW_DOWN * 2).startswith(name)
    assert "rank 1: 6.00 ms a step" in tip_after(page, "[data-chart=peers]", Keys.ARROW_DOWN)
    assert "+4.00 ms" in labels(page, "[data-chart=peers]")[0]
    drawn = labels(page, "#memory")
    assert {"peak 13.0 GB allocated", "out of memory: a request for 70.0 GB"} <= set(drawn), drawn
    assert "The GPU has 80.0 GB." in page.one("#memory").text
    select(page, "memory.scale").select_by_value("capacity")
    assert "80 GB" in labels(page, "#memory")
    tip = tip_after(page, "#memory", Keys.END, Keys.PAGE_UP)
    assert tip.startswith("rank 1, GPU 0") and "reserved: 14.0 GB" in tip and "other rank: 12.0 GB" in tip, tip
    # 2 x 4096 x 2048 x 1024 FLOPs and 29.4 MB in 100 us.
    tip = tip_after(page, "#roofline", Keys.HOME)
    assert f"{name} " in tip and "172 TFLOP/s in fp16, at 585 FLOP/byte\n55% of its roof" in tip, tip
    assert {"fp16: 312 TFLOP/s", "memory: 2.04 TB/s"} <= set(labels(page, "#roofline"))
    stays_text(page)


def no_roofs(page: Page, name: str) -> None:
    assert f"The peaks of the {name} are not known" in page.one("#roofline").text
    assert "Its roof is not known." in tip_after(page, "#roofline", Keys.HOME)
    assert not [label for label in labels(page, "#roofline") if ":" in label]
    stays_text(page)


def comparison(page: Page, name: str, figures_path: str) -> None:
    figures = json.loads(pathlib.Path(figures_path).read_text())
    assert re.match(r"B is [\d.]+% faster than A", page.one("#answer").text)
    for card, step in zip(page.driver.find_elements(By.CSS_SELECTOR, ".measure"), figures["steps"], strict=True):
        a, b = card.text.split("\u2192")
        assert is_about(a, step["a_ns"]) and is_about(b, step["b_ns"]), card.text
        assert ("beyond the noise" in card.text) == (step["within_noise"] is False)
    assert "Gone in B" in page.one("#findings").text
    for key in "parts", "host_ranges", "kernels", "operators", "memory":
        cells = page.driver.find_elements(By.CSS_SELECTOR, f"[data-changes={key}] td:nth-child(-n+3)")
        expected = [str(value) for row in figures[key] for value in row.values()]
        assert [cell.get_attribute("data-value") for cell in cells] == expected != [], key
    page.press("shares", "A")
    assert page.numbers("shares", "A") == sorted((row["a_ns"] for row in figures["parts"]), reverse=True)
    [idle] = [row for row in figures["parts"] if row["name"] == "idle"]
    tip = tip_after(page, "#idle", Keys.ARROW_DOWN)
    assert is_about(tip.split("\nB:")[1], idle["b_ns"]) and is_about(tip.split("\nA:")[1], idle["a_ns"]), tip
    assert tip_after(page, "#idle", Keys.ARROW_DOWN).startswith(f"</script>{name}")
    assert re.fullmatch(r"A, step \d+: .*\nB, step \d+: .*", tip_after(page, "#steps", Keys.END))
    assert name in page.one("#headline").text and name in page.one("#kernels").text
    stays_text(page)


run(globals())
