"""How fast report.html is, for scripts/bench. See page.py."""

import statistics

from page import run

# Each key is a frame. Reading a pixel back makes the browser finish painting inside the time.
REDRAWS = """
const [keys, done] = arguments, canvas = document.querySelector("#timeline canvas"), times = [];
const copy = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
const nextFrame = requestAnimationFrame.bind(window);
(async () => {
  for (const key of keys) {
    await new Promise(nextFrame);
    let draw = () => {};
    window.requestAnimationFrame = (callback) => { draw = callback; };
    const start = performance.now();
    canvas.dispatchEvent(new KeyboardEvent("keydown", {key}));
    draw();
    copy.drawImage(canvas, 0, 0, 1, 1, 0, 0, 1, 1);
    copy.getImageData(0, 0, 1, 1);
    times.push(performance.now() - start);
    window.requestAnimationFrame = nextFrame;
  }
  done(times);
})();
"""


def speed(page):
    address = page.driver.current_url
    print(f"{(page.profile / 'report.html').stat().st_size / 1e6:.2f} MB")
    for width, height in (1280, 900), (2560, 1300):
        page.resize(width, height)
        opened = []
        for _ in range(5):
            page.open(address)
            opened.append(page.settle())
        page.press("timeline", "All")
        page.settle()
        # From the whole window down to single kernels and back, with a move to each side at every size.
        times = sorted(page.driver.execute_async_script(REDRAWS, list(("adw" * 14 + "ads" * 14) * 3)))
        print(
            f"at {width} px it opens in {statistics.median(opened):.0f} ms ({min(opened):.0f} to {max(opened):.0f}); "
            f"a redraw takes {statistics.median(times):.1f} ms, 95% up to {times[len(times) * 95 // 100]:.1f} ms, "
            f"and the longest of {len(times)} {times[-1]:.1f} ms"
        )


run(globals())
