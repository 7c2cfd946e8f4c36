"""A stock Firefox, driven through WebDriver BiDi. Playwright drives only a build of its own."""

import base64
import itertools
import json
import subprocess
from contextlib import closing, contextmanager

import websocket

from tests.support import wait_until

PAPERS = {"A4": {"width": 21.0, "height": 29.7}, "Letter": {"width": 21.59, "height": 27.94}}  # in centimetres


class FirefoxPage:
    """The few calls of Playwright's Page that the tests make in both browsers."""

    def __init__(self, socket):
        self._socket, self._ids = socket, itertools.count()
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.create", type="tab")["context"]

    def _send(self, method, **params):
        asked = next(self._ids)
        self._socket.send(json.dumps({"id": asked, "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv())).get("id") != asked:
            pass
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def set_viewport_size(self, size):
        self._send("browsingContext.setViewport", context=self._context, viewport=size)

    def evaluate(self, function, argument=None):
        call = f"JSON.stringify(({function})({json.dumps(argument)}) ?? null)"
        reply = self._send("script.evaluate", expression=call, target={"context": self._context}, awaitPromise=False)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def pdf(self, format="Letter"):
        return base64.b64decode(self._send("browsingContext.print", context=self._context, page=PAPERS[format])["data"])


@contextmanager
def firefox_page(executable, profile):
    command = [executable, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    address = profile / "WebDriverBiDiServer.json"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: process.poll() is not None or (address.exists() and address.read_text().endswith("}")))
            url = "ws://{ws_host}:{ws_port}/session".format(**json.loads(address.read_text()))
            with closing(websocket.create_connection(url, timeout=120, suppress_origin=True)) as socket:
                yield FirefoxPage(socket)
        finally:
            process.terminate()
