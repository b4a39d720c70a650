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


def pick(page, label, option):
    """As `choose`, in the Generate tab, whose menus are the browser's own."""
    menu = field(page, label)
    if not menu.is_visible():
        page.locator(".more-settings summary").click()
    menu.select_option(label=option)


def field(page, label):
    """A label's own text includes its menu's options, so this goes by role."""
    tab, named = page.locator(".generate-tab"), {"name": label, "exact": True}
    boxes, menus, ticks = (
        tab.get_by_role(role, **named) for role in ("textbox", "combobox", "checkbox")
    )
    return boxes.or_(menus).or_(ticks)


def open_generate(page):
    page.get_by_role("tab", name="Generate").click()
    expect(page.locator(".generate-form")).not_to_have_attribute("inert", "")
    return page


def too_small_to_touch(page):
    """The controls in sight that are under 44 pixels high or wide."""
    controls = "button, a[href], summary, select, textarea, input:not([type]), .segments label"
    return (
        page.locator(controls)
        .filter(visible=True)
        .evaluate_all(
            """controls => controls.filter((control) => {
            const { width, height } = control.getBoundingClientRect();
            return Math.min(width, height) < 43.5 && !control.closest("[aria-hidden=true]");
        }).map((control) => control.outerHTML.slice(0, 100))"""
        )
    )


def arrive(page, heading):
    """Wait until Drive shows this, and is free for the next move."""
    expect(page.locator(".drive-heading")).to_have_text(heading)
    expect(button(page, "Replay")).to_be_visible()


def draw_path(page, *points):
    """Each is a share of the width and the height of Drive's screen."""
    box = page.locator(".drive-stage").bounding_box()
    for number, (across, down) in enumerate(points):
        page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
        if not number:
            page.mouse.down()
    page.mouse.up()
