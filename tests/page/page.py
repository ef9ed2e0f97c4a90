"""Drives a page in headless Chromium. Each file of checks beside this one ends in `run(globals())`.

Usage: FILE.py CHECK,... PROFILE [ARGUMENT...]. PROFILE is a profile's folder, or a page.
Every check also fails on a console error or a request.
"""

import json
import pathlib
import sys

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait


class Page:
    def __init__(self, driver, profile):
        self.driver = driver
        self.profile = profile

    @property
    def summary(self):
        return json.loads((self.profile / "summary.json").read_text())

    def open(self, address):
        """Loads it anew, also if only its # differs."""
        self.driver.get("about:blank")
        self.driver.get(address)
        WebDriverWait(self.driver, 60, 0.02).until_not(
            lambda driver: driver.find_elements(By.CSS_SELECTOR, "[aria-busy]")
        )

    def settle(self):
        """Returns the milliseconds since the request, once what is due has been drawn."""
        script = "requestAnimationFrame(() => requestAnimationFrame(() => arguments[0](performance.now())))"
        return self.driver.execute_async_script(script)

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

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def picture(self, section):
        self.settle()
        return self.driver.execute_script(f"return document.querySelector('#{section} canvas').toDataURL()")


def says(page, *texts):
    assert page.driver.execute_script("return window.injected") is None
    assert not page.driver.find_elements(By.CSS_SELECTOR, "img, b")
    for text in texts:
        assert text in page.one("body").text, text


def screenshot(page, path, width="1280", height="1500", theme="light"):
    page.resize(int(width), int(height))
    if theme == "dark":
        page.one("#theme").click()
    page.settle()
    page.driver.save_screenshot(path)


def run(checks):
    check, profile, *arguments = sys.argv[1:]
    profile = pathlib.Path(profile).resolve()
    options = webdriver.ChromeOptions()
    for flag in "headless", "no-sandbox", "disable-gpu", "disable-dev-shm-usage", "window-size=1280,900":
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    address = (profile / "report.html" if profile.is_dir() else profile).as_uri()
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        Page(driver, profile).open(address)
        for name in check.split(","):
            (globals() | checks)[name](Page(driver, profile), *arguments)
        assert (messages := driver.get_log("browser")) == [], messages
        events = [json.loads(entry["message"])["message"] for entry in driver.get_log("performance")]
        asked = {
            event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"
        }
        assert {url.split("#")[0] for url in asked if not url.startswith(("data:", "blob:", "about:", "chrome"))} == {
            address
        }, asked


if __name__ == "__main__":
    run({})
