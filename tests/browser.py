"""Shared helpers for browser tests."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

expect.set_options(timeout=30_000)


def assert_accessible(page):
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert not (results := Axe().run(page)).violations_count, results.generate_report()
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def tab_to(page, text):
    for _ in range(30):
        page.keyboard.press("Tab")
        if text in page.evaluate(
            "document.activeElement === document.body ? '' : document.activeElement.textContent"
        ):
            return
    pytest.fail(f"30 Tab presses did not focus an element containing '{text}'")
