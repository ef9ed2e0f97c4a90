"""Checks of report.html's timeline. See page.py."""

import itertools
import json
import math
import pathlib
import re
import time

from page import run, says
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys


def keys(page, *pressed):
    page.one("#timeline canvas").send_keys(*pressed)
    page.settle()


def details(page):
    """The facts of the panel by their names, and its title under ""."""
    return page.driver.execute_script(
        """const facts = [...document.querySelectorAll("#details dt")].map((name) => [name, name.nextSibling]);
        return {"": document.querySelector("#details h3").textContent,
                ...Object.fromEntries(facts.map((pair) => pair.map((part) => part.textContent)))};"""
    )


def tips_down(page, x):
    """Each different tip at that distance from the canvas's left edge, with the middle of its height."""
    page.settle()
    tips = page.driver.execute_script(
        """const canvas = document.querySelector("#timeline canvas"), box = canvas.getBoundingClientRect();
        return Array.from({length: box.height}, (_, y) => {
          const place = {clientX: box.left + arguments[0], clientY: box.top + y, screenY: y, bubbles: true};
          canvas.dispatchEvent(new PointerEvent("pointermove", place));
          return document.getElementById("tip").hidden ? "" : document.getElementById("tip").textContent;
        });""",
        x,
    )
    runs = [(tip, [y for y, _ in run]) for tip, run in itertools.groupby(enumerate(tips), lambda one: one[1])]
    return [(tip, heights[len(heights) // 2]) for tip, heights in runs if tip]


def pointer_at(page, x, y, chain=None):
    canvas = page.one("#timeline canvas")
    offsets = x - canvas.size["width"] // 2, y - canvas.size["height"] // 2
    return (chain or ActionChains(page.driver, duration=0)).move_to_element_with_offset(canvas, *offsets)


def find(page, text):
    page.one("#search").clear()
    page.one("#search").send_keys(text, Keys.ENTER)
    page.settle()


def milliseconds(text):
    number, unit = re.search(r"([\d.]+) (ms|s|µs|ns)\b", text).groups()
    return float(number) * {"s": 1000, "ms": 1, "µs": 1e-3, "ns": 1e-6}[unit]


def evidence(page):
    """For a modelled job in which one rank loads its batch for 8 ms longer, in a range."""
    rank = page.summary["findings"][0]["ranks"][0]
    page.press("timeline", "All")
    page.press("findings", "Show in the timeline")
    start, end = page.view()
    assert abs((end - start) / page.summary["steps"]["median_ns"] - 1.08) < 0.06
    marked = page.one("#marked").text
    assert marked.startswith(f"Marked on rank {rank}: a gap of") and 8 < milliseconds(marked) < 11, marked
    assert start < float(re.search(r"([\d.]+) s from launch", marked)[1]) * 1e9 < end
    peer = int(re.search(r"Rank (\d+) is below it", page.one("#details").text)[1])
    heads = [tip.split(" on ")[0] for tip, _ in tips_down(page, 5) if tip.startswith("rank ")]
    assert peer != rank and heads[:2] == [f"rank {rank}", f"rank {peer}"], heads


def select(page):
    page.press("findings", "Show in the timeline")
    x = 400
    for tip, y in tips_down(page, x):
        if tip.split("\n")[0] in ("idle", "load_batch", "AllReduce"):
            pointer_at(page, x, y).click().perform()
            assert details(page)[""] == tip.split("\n")[0] and details(page)["Length"] in tip
            x += 1  # or it would be a double click
    find(page, "gelu_backward")
    facts = details(page)
    assert (facts[""], facts["Class"], facts["Launched in"].split(" > ")[-1]) == (
        "gelu_backward",
        "elementwise",
        "backward",
    ), facts
    keys(page, Keys.ARROW_RIGHT)
    assert details(page)["Start"] > facts["Start"] and details(page)["Row"] == facts["Row"]
    keys(page, Keys.ARROW_LEFT)
    assert details(page) == facts
    keys(page, Keys.ARROW_DOWN, Keys.ARROW_DOWN)
    assert details(page)[""] == "backward" and details(page)["Row"].endswith("GPU 0, its ranges"), details(page)
    keys(page, Keys.ESCAPE, Keys.ESCAPE)
    assert details(page)[""] == "With the pointer"


def measure(page):
    """A step's sums are those of the rank's own report."""
    rank = page.summary["findings"][0]["ranks"][0]
    report = json.loads((page.profile / f"ranks/rank-{rank:05}.json").read_text())
    step = report["step_table"][20]
    page.press("findings", "Show in the timeline")
    find(page, "step 20")
    keys(page, "f", "m")
    assert int(page.one("#details h3").get_attribute("data-length")) == step["length_ns"]
    page.one("#details input").send_keys("GPU 0, idle")
    idle = dict(zip(page.numbers("details", "Rank"), page.numbers("details", "Time"), strict=True))
    assert abs(idle[rank] - step["idle_ns"]) <= 1, (idle, step)
    assert (
        f"rank {rank}, GPU 0: compute {round(100 * step['compute_ns'] / step['length_ns'])}%"
        in page.one("#details").text
    )

    start, end = page.view()
    y = next(y for tip, y in tips_down(page, 30) if tip == "GPU 0: stream 7")
    pointer_at(page, 900, y, pointer_at(page, 400, y).click_and_hold()).release().perform()
    length = int(page.one("#details h3").get_attribute("data-length"))
    assert 0.4 < length / (end - start) < 0.55 and page.view() == (start, end)
    assert (
        set(page.column("details", "Row")) == {"GPU 0, stream 7"} and 0 < sum(page.numbers("details", "Time")) <= length
    )


def arrows(page):
    rank = page.summary["findings"][0]["ranks"][0]
    page.press("timeline", "Typical step")
    find(page, "gelu_backward")
    kernel, picture = details(page), page.picture("timeline")
    page.press("details", "Launched by cudaLaunchKernel")
    assert details(page)[""] == "cudaLaunchKernel" and details(page)["Start"] < kernel["Start"]
    assert page.picture("timeline") != picture
    keys(page, "l")
    assert details(page) == kernel

    page.press("timeline", "Typical step")
    find(page, "AllReduce")
    waiting = details(page)
    assert 7 < milliseconds(waiting["Waiting"]) < 9 and not waiting["Row"].startswith(f"rank {rank},"), waiting
    keys(page, "l")
    late = details(page)
    assert late["Row"].startswith(f"rank {rank},") and "Waiting" not in late and late["Bytes"] == waiting["Bytes"]


def search(page):
    find(page, " LOAD_batch")
    # On the host, and over the copy on the GPU.
    ranges = 2 * len(page.summary["ranks"]) * page.summary["steps"]["count"]
    assert page.one("#matches").text == f"{ranges} found" and details(page)[""] == "load_batch"
    first = details(page)
    keys(page, "n" * 9)
    assert details(page)["Start"] > first["Start"]
    keys(page, "p" * 9)
    assert details(page) == first
    find(page, "no such name")
    assert page.one("#matches").text == "0 found"
    find(page, " ")


def navigate(page):
    page.press("timeline", "Typical step")
    start, end = page.view()
    keys(page, Keys.ESCAPE, "w")
    assert abs(page.view()[1] - page.view()[0] - (end - start) / 2) < 1
    keys(page, "s", "d")
    assert abs(page.view()[0] - start - (end - start) / 10) < 1
    chain = pointer_at(page, 400, 200).key_down(Keys.SHIFT).click_and_hold()
    pointer_at(page, 800, 200, chain).release().key_up(Keys.SHIFT).perform()
    assert page.view()[0] < start - (end - start) / 5
    rows = len(tips_down(page, 30))
    pointer_at(page, 30, next(y for tip, y in tips_down(page, 30) if tip.startswith("rank "))).click().perform()
    assert len(tips_down(page, 30)) < rows
    page.press("timeline", "Typical step")
    find(page, f"rank {page.summary['critical_path'][0]['rank']}: ")
    assert details(page)["Row"] == "critical path"


def link(page):
    def state():
        panel = page.one("#details").text, page.one("#search").get_attribute("value"), page.column("kernels", "Kernel")
        return [round(edge, -1) for edge in page.view()], panel, tips_down(page, 30), page.one("#theme").text

    page.one("#theme").click()
    page.press("kernels", "Calls")
    page.one("#kernels input").send_keys("e&=#")
    page.one("#kernels input").send_keys(Keys.BACKSPACE * 3)
    page.press("findings", "Show in the timeline")
    find(page, "gelu")
    for pressed in "ww", "m":
        keys(page, pressed)
        page.press("timeline", "Copy link")
        before, address = state(), page.driver.current_url
        page.open(address)
        assert state() == before, (state(), before)
        assert (
            0
            <= page.driver.execute_script("return document.getElementById('timeline').getBoundingClientRect().top")
            < 100
        )
    bare = address.split("#")[0]
    page.open(bare + "#timeline=view--9_x*event--0.0.0_1e9*measure--5_1*ranks--77*finding--9&kernels.kernels=99d:")
    assert page.view()[0] < page.view()[1] and details(page)[""] == "With the pointer"
    page.open(bare)


# Machado, Oliveira and Fernandes (2009), for linear RGB: normal sight, protanopia, deuteranopia and tritanopia.
SIGHTS = [
    [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
    [(0.152286, 1.052583, -0.204868), (0.114503, 0.786281, 0.099216), (-0.003882, -0.048116, 1.051998)],
    [(0.367322, 0.860646, -0.227968), (0.280085, 0.672501, 0.047413), (-0.011820, 0.042940, 0.968881)],
    [(1.255528, -0.076749, -0.178779), (-0.078411, 0.930809, 0.147602), (0.004733, 0.691367, 0.303900)],
]


def colours(page):
    """With each sight, any two of the GPU's colours and the background are 15 apart in CIELAB."""
    names = "matmul convolution attention normalisation elementwise reduction optimizer copy other transfer wait page"
    script = """const pen = document.createElement("canvas").getContext("2d");
        return arguments[0].map((name) => {
          pen.fillStyle = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
          return pen.fillStyle;
        });"""

    def times(matrix, vector):
        return [min(max(sum(a * b for a, b in zip(row, vector, strict=True)), 0), 1) for row in matrix]

    def lab(colour, sight):
        linear = [((int(colour[at : at + 2], 16) / 255 + 0.055) / 1.055) ** 2.4 for at in (1, 3, 5)]
        to_white = [(0.4339, 0.3762, 0.1899), (0.2126, 0.7152, 0.0722), (0.0177, 0.1095, 0.8728)]
        x, y, z = (max(part, 0.008856) ** (1 / 3) for part in times(to_white, times(sight, linear)))
        return 116 * y - 16, 500 * (x - y), 200 * (y - z)

    for _ in "light", "dark":
        painted = page.driver.execute_script(script, names.split())
        for sight, (one, other) in itertools.product(SIGHTS, itertools.combinations(painted, 2)):
            assert math.dist(lab(one, sight), lab(other, sight)) >= 15, (one, other, SIGHTS.index(sight))
        page.one("#theme").click()


def other_ranks(page):
    """For a large job. A rank that the page lacks gets the command for a page that has it."""
    page.press("findings", "Show in the timeline")
    assert re.match(r"This page holds ranks [\d, -]+ of the 1,024[.,] ", page.one("#coverage").text)
    page.one("#heat canvas").send_keys(Keys.ARROW_RIGHT * 4, Keys.ARROW_DOWN * 20, Keys.ENTER)
    assert page.one("#lack").text.startswith("This page does not hold rank ")
    print(page.one("#lack code").text)


def stack(page, *_):
    """From the first finding to its stack and source, and from a sampled frame to the same line."""
    where = page.summary["findings"][0]["where"]
    line = pathlib.Path(where["file"]).read_text().split("\n")[where["line"] - 1].strip()
    assert page.one("#findings mark").text == line
    keys(page, Keys.ESCAPE)
    page.press("findings", "Show in the timeline")
    frames = [row.text for row in page.driver.find_elements(By.CSS_SELECTOR, "#details ol li")]
    assert frames == ["{file}:{line} in {function}".format(**frame) for frame in where["stack"]]
    assert page.one("#details mark").text.strip() == line
    tips = [tip.split("\n")[0] for tip, _ in tips_down(page, 600)]
    place = f"{pathlib.Path(where['file']).name}:{where['line']} in {where['function']}"
    assert "idle" in tips and "asleep" in tips and sum(tip.startswith(place) for tip in tips) == 2, tips
    find(page, where["function"])
    assert page.one("#details mark").text.strip() == line


def has_row(page, name):
    assert name in (tips := [tip for tip, _ in tips_down(page, 30)]), tips


def deep_frames(page):
    """For a real PyTorch job, whose imports have far deeper stacks than its steps."""

    def height():
        page.settle()
        return page.one(".scroller > div").size["height"]

    page.resize(1280, 1500)
    page.press("findings", "Show in the timeline")
    heights = [height()]
    for name in "main thread", "deeper frames":
        pointer_at(page, 30, next(y for tip, y in tips_down(page, 30) if tip.startswith(name))).click().perform()
        heights.append(height())
    closed, opened, deep = heights
    assert closed < opened < closed + 30 * 17 < deep, heights


def hostile(page, attack):
    """Each event that has the attack in its name, in the details, the sums and a tip; and the saved copy."""
    find(page, attack)
    rows = set()
    for _ in range(12):
        rows.add(details(page)["Row"].split(", ")[-1])
        says(page, attack)
        keys(page, "n")
    assert rows >= {"stream 7", "its ranges", "ranges"}, rows
    page.press("timeline", "Typical step")
    assert any(attack in tip for tip, _ in tips_down(page, 600))
    keys(page, Keys.ESCAPE, "m")
    assert any(attack in name for name in page.column("details", "Name"))
    page.press("timeline", "Copy link")
    page.open(page.driver.current_url)
    says(page, attack)

    folder = page.profile.parent
    page.driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
    page.press("actions", "Save a copy without source")
    while not (folder / "report-without-source.html").exists():
        time.sleep(0.05)


def without_source(page):
    page.press("findings", "Show in the timeline")
    assert page.one("#details ol").text and page.one("#marked").text
    assert not page.driver.find_elements(By.CSS_SELECTOR, ".source") and "without source" not in page.one("body").text
    says(page)


run(globals())
