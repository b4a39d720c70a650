"""What `static/generate_drive.js` asks the app."""

import threading
from dataclasses import dataclass

import gradio as gr

from cosmos_demo.errors import UserError
from cosmos_demo.ui.calls import Message
from cosmos_demo.ui.context import App
from cosmos_demo.ui.drive.calls import DriveCalls, driver_view
from cosmos_demo.ui.drive.drivers import Driver, choose_driver, the_miniature
from cosmos_demo.ui.failures import describe_failure
from cosmos_demo.ui.generate.form import Form
from cosmos_demo.ui.generate.models import generator_card
from cosmos_demo.ui.models import card_or_error


@dataclass
class Driving:
    app: App

    def offer_driver(self, message: Message, request: gr.Request) -> Message:
        app, driver = self.app, self.driver(message)
        if driver.model.miniature:
            # Its libraries take longer to load than a move does, and the visitor is still reading.
            arguments = (driver.model, app.shutdown.stop_flag())
            threading.Thread(target=app.manager.preload, args=arguments, name="warm-up").start()
        return driver_view(app, driver)

    def describe_driver(self, message: Message, request: gr.Request) -> Message:
        """Apart from the offer, since this may wait for the Hub."""
        app, model = self.app, self.driver(message).model
        card = card_or_error(
            lambda: generator_card(app.generate_workflow, app.generators, model), app.profile
        )
        return {"card": card}

    def show_drive(self, message: Message, request: gr.Request) -> Message:
        return self.calls(request).show(message)

    def export_drive(self, message: Message, request: gr.Request) -> Message:
        return self.calls(request).export(message)

    def calls(self, request: gr.Request) -> DriveCalls:
        app = self.app
        return DriveCalls(app, app.galleries.of(request), app.visits.of_visitor(request))

    def driver(self, message: Message) -> Driver:
        try:
            chosen = Form({"fields": message}).model()
            return choose_driver(self.app, chosen, message.get("driver"))
        except UserError as error:  # A server may be down.
            problem = describe_failure(error, self.app.profile)["problem"]
            return the_miniature(f"{problem} A miniature drives instead.")
