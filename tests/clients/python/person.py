"""Someone at a real browser."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from playwright.async_api import Page, async_playwright

PASSWORD = "correct horse battery"
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@dataclass
class Person:
    page: Page

    async def press(self, name: str) -> None:
        await self.page.get_by_role("button", name=name, exact=True).click()

    async def approve(self, link: str) -> None:
        await self.page.goto(link)
        await self.press("Approve")
        await self.page.get_by_role("status").filter(has_text="Approved").wait_for()

    async def sign_in_and_allow(self, link: str) -> list[str]:
        """Gives the scopes that were ticked on the consent page."""
        await self.page.context.clear_cookies()
        await self.page.goto(link)
        await self.page.get_by_label("Email or name").fill("owner")
        await self.page.get_by_label("Password").fill(PASSWORD)
        await self.press("Sign in")
        await self.page.get_by_role("button", name="Allow").wait_for()
        scopes = [await box.input_value() for box in await self.page.locator("[name=scope]:checked").all()]
        await self.press("Allow")
        await self.page.wait_for_url(lambda url: "/oauth/authorize" not in url)
        return scopes


@asynccontextmanager
async def invited(link: str) -> AsyncIterator[Person]:
    """Sets a password through a one-time link, which also signs in."""
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=os.environ["PAWL_CHROMIUM"], args=OFFLINE) as browser,
    ):
        person = Person(await browser.new_page())
        person.page.set_default_timeout(20_000)
        await person.page.goto(link)
        await person.page.get_by_label("New password").fill(PASSWORD)
        await person.press("Set password")
        await person.page.get_by_role("button", name="Sign out").wait_for()
        yield person
