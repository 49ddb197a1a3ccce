"""A reader's actions, in Chromium through Playwright and in Firefox through Marionette."""

import csv
import io
import re
import time

# What a test's script can call.
PRELUDE = """
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const box = (element) => element.getBoundingClientRect();
"""
DESKTOP, PHONE = (1280, 800), (390, 800)


class Reader:
    """A subclass drives a browser: `load`, `reload`, `evaluate`, `press`, `move`, `drag`, `touch`,
    `resize`, `darken`, `saved_file` and `problems`."""

    def run(self, expression, *arguments):
        """The value of some JavaScript, in which the arguments are `a` and `b`."""
        return self.evaluate(f"([a, b]) => {{ {PRELUDE} return ({expression}); }}", list(arguments))

    def open(self, path, size=DESKTOP):
        # A page remembers what the last test chose.
        self.run("location.protocol === 'file:' && sessionStorage.clear()")
        self.resize(*size)
        self.load(path.as_uri())
        self.wait_until_open()
        return self

    def open_again(self):
        self.reload()
        self.wait_until_open()
        return self

    def wait_until_open(self):
        self.wait_for("!one('#opening')")

    def wait_for(self, expression, *arguments):
        deadline = time.monotonic() + 20
        while not self.run(expression, *arguments):
            assert not self.problems()
            assert time.monotonic() < deadline, f"{expression} never held"
            time.sleep(0.02)

    def text(self, selector):
        return " ".join(self.run("one(a).innerText", selector).split())

    def texts(self, selector):
        return [text.strip() for text in self.run("all(a).map(e => e.textContent)", selector)]

    def count(self, selector):
        return self.run("all(a).length", selector)

    def shows(self, selector):
        return self.run("Boolean(one(a)?.checkVisibility())", selector)

    def table(self, selector):
        cells = "[...row.cells].map(cell => cell.textContent)"
        return self.run(f"all(a + ' tbody tr').map(row => {cells})", selector)

    def column(self, heading):
        """The cells of one column of the Data section."""
        place = self.texts("#rows th").index(heading)
        return [row[place] for row in self.table("#rows")]

    def colors(self, selector, kind="stroke"):
        found = self.run("all(a).map(e => getComputedStyle(e)[b])", selector, kind)
        return ["#" + bytes(map(int, re.findall(r"\d+", color)[:3])).hex() for color in found]

    def box(self, selector):
        return self.run("box(one(a)).toJSON()", selector)

    def centre(self, selector, text=None):
        """Scrolls to the first such element, or the first whose text starts so, if need be."""
        return self.run(
            """((element) => {
                const {top, bottom, left, right} = box(element);
                const isOff = top < box(one('#bar')).bottom || bottom > innerHeight
                    || left < 0 || right > innerWidth;
                if (isOff && !element.closest('#bar')) {
                    element.scrollIntoView({block: 'nearest'});
                    scrollBy(0, (box(element).top + box(element).bottom - innerHeight) / 2);
                }
                const {x, y, width, height} = box(element);
                return [x + width / 2, y + height / 2];
            })(all(a).find(e => e.textContent.trim().startsWith(b ?? '')))""",
            selector,
            text,
        )

    def click(self, selector, text=None):
        self.drag([self.centre(selector, text)])

    def tap(self, point):
        self.run("(window.taps = [], addEventListener('click', e => window.taps.push(e.type)))")
        self.touch([point])
        self.wait_for("window.taps.length")

    def focus(self, selector):
        self.run("one(a).focus()", selector)

    def enter(self, selector, value):
        """Set a field, a slider or a list, as finished input does."""
        self.run(
            """(one(a).value = b, ['input', 'change'].forEach(
                type => one(a).dispatchEvent(new Event(type, {bubbles: true}))))""",
            selector,
            str(value),
        )

    def choose(self, k):
        self.enter("#k", k)

    def search(self, name):
        self.focus("#search")
        self.enter("#search", name)
        return self.text("#search-result")

    def download(self):
        """The file's name and its lines."""
        name, content = self.saved_file(lambda: self.click("#download"))
        return name, list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))

    def downloaded(self, heading):
        headings, *rows = self.download()[1]
        return [row[headings.index(heading)] for row in rows]

    def start_printing(self):
        self.run("dispatchEvent(new Event('beforeprint'))")


class Chromium(Reader):
    def __init__(self, playwright, program):
        flags = ["--disable-gpu", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        self.page = page = browser.new_page(has_touch=True)
        self._session, self._problems = page.context.new_cdp_session(page), []
        note = self._problems.append
        page.on("console", lambda message: note(message.text))
        page.on("pageerror", lambda error: note(error.stack))
        page.on("dialog", lambda dialog: (note(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith(("file:", "blob:")) or note(sent.url))
        self.load, self.reload, self.evaluate = page.goto, page.reload, page.evaluate
        self.move = page.mouse.move

    def problems(self):
        found, self._problems[:] = list(self._problems), []
        return found

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def darken(self, dark):
        self.page.emulate_media(color_scheme="dark" if dark else "light")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def drag(self, points):
        self.move(*points[0])
        self.page.mouse.down()
        for point in points[1:]:
            self.move(*point)
        self.page.mouse.up()

    def touch(self, *paths):
        """Each path is the points of one finger."""

        def send(kind, points):
            fingers = [{"id": i, "x": x, "y": y} for i, (x, y) in enumerate(points)]
            self._session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

        for step, points in enumerate(zip(*paths, strict=True)):
            send("touchMove" if step else "touchStart", points)
        send("touchEnd", [])

    def saved_file(self, start):
        with self.page.expect_download() as started:
            start()
        return started.value.suggested_filename, started.value.path().read_bytes()


class Firefox(Reader):
    """Its window is never narrower than 500 pixels."""

    def __init__(self, program, folder):
        from marionette_driver.marionette import Marionette

        self._downloads = folder / "downloads"
        self._downloads.mkdir()
        preferences = {
            "network.dns.disabled": True,
            "network.proxy.type": 0,
            "network.captive-portal-service.enabled": False,
            "network.connectivity-service.enabled": False,
            "dom.w3c_touch_events.enabled": 1,
            "browser.download.folderList": 2,
            "browser.download.dir": str(self._downloads),
            "browser.download.alwaysOpenPanel": False,
        }
        log = str(folder / "gecko.log")
        self.driver = Marionette(
            bin=program, headless=True, port=0, gecko_log=log, prefs=preferences
        )
        self.driver.start_session()
        self._size = None

    def close(self):
        self.driver.cleanup()

    def load(self, address):
        self.driver.navigate(address)
        self._watch()

    def reload(self):
        self.driver.refresh()
        self._watch()

    def _watch(self):
        """An error before this leaves the page at "Opening", which fails a test too."""
        self.run("(window.errors = [], addEventListener('error', e => errors.push(e.message)))")

    def problems(self):
        return self.run("window.errors?.splice(0) ?? []")

    def evaluate(self, function, argument):
        return self.driver.execute_script(
            f"return ({function})(arguments[0]);", [argument], sandbox=None
        )

    def resize(self, width, height):
        if self._size != (width, height):
            self._size = width, height
            self.driver.set_window_rect(width=width, height=height + 86)

    def darken(self, dark):
        self.driver.set_pref("layout.css.prefers-color-scheme.content-override", int(not dark))
        self.wait_for("matchMedia('(prefers-color-scheme: dark)').matches === a", dark)

    def press(self, *keys):
        from marionette_driver.keys import Keys

        sequence = self.driver.actions.sequence("key", "keyboard")
        for key in keys:
            name = re.sub("(?<=[a-z])(?=[A-Z])", "_", key).upper()
            sequence.send_keys(key if len(key) == 1 else getattr(Keys, name))
        sequence.perform()

    def move(self, x, y):
        self._pointer("mouse", "mouse").pointer_move(round(x), round(y), 0).perform()

    def drag(self, points):
        self._stroke("mouse", "mouse", points).perform()

    def touch(self, *paths):
        fingers = [self._stroke(f"finger{i}", "touch", path).dict for i, path in enumerate(paths)]
        self.driver.actions.perform(fingers)

    def _pointer(self, name, kind):
        return self.driver.actions.sequence("pointer", name, {"pointerType": kind})

    def _stroke(self, name, kind, points):
        first, *rest = [(round(x), round(y)) for x, y in points]
        sequence = self._pointer(name, kind).pointer_move(*first, 0).pointer_down()
        for point in rest:
            sequence.pointer_move(*point, 0)
        return sequence.pointer_up()

    def saved_file(self, start):
        start()
        deadline = time.monotonic() + 20
        # While Firefox writes, there is an empty file and a second one.
        while len(files := list(self._downloads.iterdir())) != 1 or not _is_written(files[0]):
            assert time.monotonic() < deadline, "nothing was saved"
            time.sleep(0.02)
        content = files[0].read_bytes()
        files[0].unlink()
        return files[0].name, content


def _is_written(file):
    return file.suffix == ".csv" and file.stat().st_size > 0
