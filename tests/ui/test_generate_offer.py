"""On a CPU, the Generate tab offers a real picture, and a way back."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from cosmos_demo.catalog.generators import EDGE_DENSE, POCKET
from cosmos_demo.catalog.guards import TEXT_GUARD
from cosmos_demo.engines.manager import Manager
from cosmos_demo.results import Gallery
from cosmos_demo.settings import home
from cosmos_demo.ui.generate.models import other_generator
from cosmos_demo.ui.models import FixedMenu, ModelMenu
from cosmos_demo.workflows.generate import GenerateWorkflow
from tests.support.machines import cpu, laptop
from tests.support.page import button
from tests.support.tiny_guards import build_classifier

pytestmark = [pytest.mark.browser, pytest.mark.slow]
SPEED = laptop().cpu_speed
TAKE_IT = "Make a Cosmos picture"


@pytest.fixture
def open_tab(start_app, open_page, reasoner, hub):
    def open_on(gigabytes, **settings):
        machine = replace(cpu(gigabytes), cpu_speed=SPEED)
        page = open_page(start_app(reasoner(), Manager(detect=lambda: machine), **settings))
        page.get_by_role("tab", name="Generate").click()
        expect(page.locator(".generate-tab .model-card")).to_contain_text("not Cosmos")
        return page

    return open_on


def test_a_failed_download_leads_back_to_pocket_and_a_good_one_to_a_picture(
    open_tab, hub, generator, tmp_path
):
    page, hub.status = open_tab(32), 503
    offer, prompt = page.locator("#generate-offer"), page.locator("#prompt textarea")
    expect(offer).to_contain_text("in about 3 min, after a download of about 9.6 GB.")
    button(page, TAKE_IT).click()
    expect(page.locator(".result-panel .error")).to_contain_text("Hub is busy or down")
    button(page, "Use Pocket").click()
    expect(prompt).to_have_value("A blue square.")
    expect(page.locator(".settings-summary")).to_have_text("128×128 · 8 steps")
    expect(page.locator(".result-panel .error")).to_be_hidden()

    hub.status = None
    hub.publish(EDGE_DENSE.id, generator(kind="edge"))
    hub.publish(TEXT_GUARD.id, build_classifier(tmp_path / "guard"))
    prompt.fill("A kite over a field")
    button(page, TAKE_IT).dblclick()
    expect(page.locator(".result-panel .line")).to_contain_text("Cosmos3-Edge")
    expect(page.locator(".settings-summary")).to_have_text("320×192 · 20 steps · about 3 min")
    gallery = Gallery(home() / "gallery")
    (record,) = (gallery.get(name).record for name in gallery.ids())
    assert (record.recipe.prompt, record.recipe.width) == ("A kite over a field", 320)
    assert record.guardrail_ran
    button(page, "Use Pocket").click()
    expect(offer).to_contain_text("in about 3 min.")


def test_where_it_does_not_fit_the_card_says_so_and_nothing_is_offered(open_tab):
    page = open_tab(8)
    expect(page.locator(".generate-tab .model-card")).to_contain_text("No real generator fits")
    expect(page.locator("#generate-offer")).to_be_hidden()


def test_with_fixed_models_nothing_is_offered(hub):
    manager = Manager(detect=lambda: replace(cpu(32), cpu_speed=SPEED))
    workflow = GenerateWorkflow(manager)
    assert other_generator(workflow, ModelMenu([POCKET], None, "--generator"), POCKET)
    assert not other_generator(workflow, FixedMenu(manager.generator, None), POCKET)
