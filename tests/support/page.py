"""What a visitor does on the page."""

from playwright.sync_api import expect


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).filter(visible=True)


def upload(page, path, panel="ask-media"):
    page.set_input_files(f"#{panel} input[type=file]", path)


def ask(page, question):
    page.locator("#question textarea").fill(question)
    page.keyboard.press("Enter")


def choose(page, label, option):
    menu = page.get_by_role("combobox", name=label, exact=True).filter(visible=True)
    if not menu.is_visible():
        page.get_by_text("Model and settings").filter(visible=True).click()
    menu.click()
    page.get_by_role("option", name=option, exact=True).click()
    expect(page.get_by_role("option")).to_have_count(0)


def exported(page, kind):
    page.get_by_text("Export", exact=True).click()
    with page.expect_download() as download:
        button(page, kind).click()
    return download.value.path().read_text()
