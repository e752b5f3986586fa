"""Firefox and WebKit through WebDriver, with waits that find controls by their words."""

import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from benchmarks.harness.installation import MANAGE
from benchmarks.harness.servers import program

FIREFOX = MANAGE.parent / "build/firefox/bin"
# Pages ignore a click that follows another this closely.
DOUBLE_TAP_SECONDS = 0.5
NO_BACKGROUND_NETWORKING = {
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.forceResolve": "127.0.0.1",
}


@contextmanager
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = str(FIREFOX / "FirefoxApp/firefox")
    options.add_argument("--headless")
    for name, value in NO_BACKGROUND_NETWORKING.items():
        options.set_preference(name, value)
    service = webdriver.FirefoxService(str(FIREFOX / "geckodriver"))
    with webdriver.Firefox(options, service) as driver:
        yield driver


@contextmanager
def webkit():
    """It has no headless mode, so it gets a virtual screen."""
    command = [program("Xvfb"), "-displayfd", "1", "-screen", "0", "1400x1000x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as screen:
        try:
            variables = {"DISPLAY": f":{screen.stdout.readline().strip()}", "LANGUAGE": "en"}
            options = webdriver.WebKitGTKOptions()
            options.binary_location = str(next(Path("/usr/lib").glob("*/webkit2gtk-*/MiniBrowser")))
            options.add_argument("--automation")
            service = webdriver.WebKitGTKService(
                program("WebKitWebDriver"), env={**os.environ, **variables}
            )
            with webdriver.WebKitGTK(options, service) as driver:
                yield driver
        finally:
            screen.terminate()


class Page:
    def __init__(self, driver):
        self.driver = driver

    def until(self, condition, what):
        """Pages redraw themselves, so an element may go between finding it and using it."""
        waiting = WebDriverWait(self.driver, 120, 0.2, [WebDriverException])
        return waiting.until(lambda _: condition(), f"Gave up waiting for {what}")

    def shown(self, selector, by=By.CSS_SELECTOR):
        """Goes by size, since WebKit's driver takes all that is in a dialog for hidden."""
        found = self.driver.find_elements(by, selector)
        return [each for each in found if each.get_property("offsetWidth")]

    def click(self, selector, by=By.CSS_SELECTOR):
        def clicked():
            usable = [each for each in self.shown(selector, by) if each.is_enabled()]
            if usable and self.driver.name == "firefox":
                usable[-1].click()
            elif usable:  # WebKit's driver loses a click now and then, or fails after one.
                self.driver.execute_script("setTimeout(() => arguments[0].click())", usable[-1])
            return usable

        time.sleep(DOUBLE_TAP_SECONDS)
        self.until(clicked, selector)

    def press(self, words):
        """Click the button, link or label with these words, in the dialog if one is open."""
        scope = "//dialog[@open]" if self.shown("dialog[open]") else ""
        kinds = "self::button or self::a or self::label"
        self.click(f'{scope}//*[{kinds}][contains(normalize-space(), "{words}")]', By.XPATH)

    def fill(self, **texts):
        """Type again if need be, since a page that is still loading may move the focus."""

        def filled():
            inputs = {name: self.driver.find_element(By.NAME, name) for name in texts}
            for name, element in inputs.items():
                element.clear()
                element.send_keys(texts[name])
            return {name: each.get_property("value") for name, each in inputs.items()} == texts

        self.until(filled, "the form")

    def open(self, url):
        """Return once it is drawn, so that no click is aimed at a control that then moves."""
        self.driver.get(url)
        is_loaded = "return document.readyState == 'complete'"
        self.until(lambda: self.driver.execute_script(is_loaded), url)
        self.driver.execute_async_script("requestAnimationFrame(arguments[0])")

    def keys(self, text):
        webdriver.ActionChains(self.driver).send_keys(text).perform()

    def expect(self, words, selector="body"):
        def is_there():
            return any(words in each.get_property("innerText") for each in self.shown(selector))

        self.until(is_there, repr(words))
