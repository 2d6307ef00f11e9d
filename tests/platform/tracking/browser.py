"""Headless Chromium that can reach nothing but 127.0.0.1."""

import shutil
from contextlib import contextmanager

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
ONLY_LOOPBACK = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-quic",
]


@contextmanager
def browsing(port):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=ONLY_LOOPBACK)
        page = browser.new_page(base_url=f"http://127.0.0.1:{port}", viewport={"width": 1500, "height": 1000})
        page.set_default_timeout(90_000)
        try:
            yield page
        finally:
            page.screenshot(path="last-page.png")  # in the test's folder, to look at after a failure
        browser.close()
