"""The system's Chromium, for tests and benchmarks of the report."""

import contextlib
import shutil

BROWSER = next(filter(None, map(shutil.which, ("chromium", "google-chrome", "msedge"))), None)


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=["--disable-gpu"])
