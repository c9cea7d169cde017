"""The monitor's page in headless Chromium, against a running daemon."""

import os
import shutil
import signal

import pytest
from common import command
from rig import wait_until
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from station import output
from watcher import Watcher, transmitting

FRAMES = {"sync_pattern": "FE6B2840", "frame_bits": 512}
FLAGS = [
    "--headless=new",
    "--no-sandbox",  # which root cannot have
    "--disable-background-networking",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# The share of a canvas's pixels that have one of the style sheet's colours.
PAINTED = """
const canvas = document.querySelector(arguments[0]);
const colour = getComputedStyle(canvas).getPropertyValue(`--${arguments[1]}`);
const parts = colour.match(/\\w\\w/g).map(digits => parseInt(digits, 16));
const data = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
let count = 0;
for (let at = 0; at < data.length; at += 4)
    count += data[at + 3] > 30 && parts.every((part, of) => Math.abs(data[at + of] - part) < 12);
return 4 * count / data.length;
"""


class Page:
    def __init__(self, browser):
        self.browser, self.watcher = browser, Watcher()

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def open(self, width=1280, height=720):
        self.resize(width, height)
        self.browser.get(f"http://{self.watcher.address}/")

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(each => each.innerText)"
        return self.browser.execute_script(script, selector)

    def figures(self, name):
        return self.texts(f'[data-figure="{name}"]')

    def wait_for(self, name, *texts):
        wait_until(lambda: self.figures(name) == list(texts), period_s=0.1)

    def painted(self, selector, hue):
        return self.browser.execute_script(PAINTED, f"{selector} canvas", hue)

    def complaints(self):
        """Of the page's scripts, its policy and the network; not of reading its pixels."""
        return [
            entry for entry in self.browser.get_log("browser") if entry["source"] != "rendering"
        ]

    def says_gone(self):
        return self.browser.find_element(By.ID, "gone").is_displayed()


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for flag in FLAGS:
        options.add_argument(flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as opened:
        yield opened


@pytest.fixture
def page(browser):
    browser.get_log("browser")
    yield Page(browser)
    browser.get("about:blank")


def list_channels(station, names):
    groups = [
        f'{{ name = "{name}"; signal = {{ frequency_offset = {300e3 * index}; }}; '
        f'output = {{ endpoint = "{station.sockets.endpoint(index)}"; }}; }}'
        for index, name in enumerate(names)
    ]
    return f"channels = ({', '.join(groups)});"


def test_lock_comes_and_goes(station, capture, page):
    frames = [f"pcm.{key}={value}" for key, value in FRAMES.items()]
    station.start(capture, page.watcher.setting, "input.socket=pull", *frames)
    page.open()
    page.wait_for("input", "waiting")
    assert page.figures("lock") == ["NO LOCK"] and page.figures("ebn0") == ["\N{EN DASH}"]

    with transmitting(station, capture, frequency_offset=-7e3, mod_index=0.8, **FRAMES):
        page.wait_for("lock", "LOCK")
        page.wait_for("frames", "lock")
        wait_until(
            lambda: page.painted(".channel", "good") and page.painted("#eye", "trace") > 0.05
        )
        wait_until(lambda: page.painted("#spectrum", "trace") and page.painted("#spectrum", "good"))
        shown = [page.figures(name)[0] for name in ("ebn0", "carrier", "rate", "index")]
    numbers = [float(text.split()[0].replace("\N{MINUS SIGN}", "-")) for text in shown]
    assert numbers == pytest.approx([16, -7, 100, 0.8], rel=0.05)
    assert shown[1].endswith(" kHz") and shown[2].endswith(" kb/s")

    with transmitting(station, capture, frequency_offset=300e3):
        wait_until(lambda: "out of range" in "".join(page.texts("#hints li")))
        page.wait_for("lock", "NO LOCK")
        assert page.figures("input") == ["streaming"] and page.figures("frames") == ["search"]
        wait_until(lambda: page.painted(".channel", "bad") and page.painted("#spectrum", "bad"))
    page.wait_for("input", "stalled")
    wait_until(lambda: page.painted("#eye", "trace") == page.painted("#spectrum", "trace") == 0)

    page.open()  # whoever comes late still sees what happened
    wait_until(lambda: page.figures("lock") and page.painted(".channel", "good"))
    assert page.complaints() == []
    station.stop()


def test_it_shows_each_antenna(station, capture, page, spawn):
    left, right = (station.sockets.endpoint(name) for name in ("left", "right"))
    station.head = f"""status = {{{{ endpoint = "{{status}}"; }}}};
        inputs = ({{{{ name = "left"; endpoint = "{left}"; }}}},
                  {{{{ name = "right"; endpoint = "{right}"; }}}});"""
    station.start(capture, page.watcher.setting, "detector.backend=cpu")
    page.open()
    flags = [*capture.flags, "--ebn0=12", "--antenna=0", "--antenna=-6,50"]
    spawn(command("pcmfm", "gen", "--endpoint", left, "--next-endpoint", right, *flags))
    page.wait_for("state", "used", "used")

    def numbers(name):
        return [float(text.split()[0]) for text in page.figures(name)]

    wait_until(lambda: numbers("share") == pytest.approx([80, 20], abs=3))
    assert numbers("quality") == pytest.approx([12, 6], abs=1)
    page.browser.find_elements(By.CSS_SELECTOR, "tbody button")[1].click()
    wait_until(lambda: page.texts("#spectrum small")[0].startswith("of right"))
    wait_until(lambda: page.painted("#spectrum", "trace"))
    assert page.complaints() == []
    station.stop()


def test_it_shows_the_tones_and_pulses_that_are_removed(station, capture, page):
    station.start(capture, page.watcher.setting, "input.socket=pull")
    page.open()
    with transmitting(station, capture):
        wait_until(lambda: page.painted("#spectrum", "good"))
        assert page.figures("tones") == page.figures("blanked") == ["none"]
        assert not page.painted("#spectrum", "doubtful")
    with transmitting(station, capture, tone="10,20k", radar="30,0,10,1000", level=-3):
        page.wait_for("tones", "1, +10 dB")
        wait_until(lambda: page.figures("blanked")[0] in ("1.0 %", "1.1 %"))
        wait_until(lambda: page.painted("#spectrum", "doubtful"))
    assert page.complaints() == []
    station.stop()


def test_it_shows_a_daemon_that_hangs_ends_and_comes_back(station, capture, page):
    settings = [page.watcher.setting, "input.socket=pull", "pcm.bert=pn15"]
    station.start(capture, *settings)
    page.open()
    with transmitting(station, capture, data="pn15"):
        page.wait_for("errors", "0")
        assert not page.says_gone()
        station.process.send_signal(signal.SIGSTOP)
        wait_until(page.says_gone)
        assert page.figures("lock") == ["UNKNOWN"] and "No answer" in page.browser.title
        station.process.send_signal(signal.SIGCONT)
        page.wait_for("lock", "LOCK")
        assert not page.says_gone()
    station.stop()
    wait_until(page.says_gone)
    station.start(capture, *settings)
    page.wait_for("input", "waiting")
    assert not page.says_gone()
    station.stop()


@pytest.mark.parametrize("width", [340, 1920])
def test_channels_fit_the_screen_follow_a_reload_and_can_be_chosen(station, capture, page, width):
    names = ["a", 32 * "W"]
    station.channels = list_channels(station, names)
    station.launch(capture, page.watcher.setting, "input.socket=pull")
    page.open(width)
    with transmitting(station, capture, frequency_offset=300e3):
        page.wait_for("lock", "NO LOCK", "LOCK")
        page.browser.find_elements(By.CSS_SELECTOR, ".channel button")[1].click()
        wait_until(lambda: names[1] in page.texts("#eye figcaption")[0])
        overflowing = """return [...document.querySelectorAll("html, .channel, h2, dd")]
            .filter(each => each.scrollWidth > each.clientWidth).map(each => each.innerText)"""
        assert page.browser.execute_script(overflowing) == []
        station.reload(station.config.read_text().replace(names[1], "b"))
        page.wait_for("name", "a", "b")
        wait_until(lambda: "of a:" in page.texts("#eye figcaption")[0])
    assert page.complaints() == []


def test_plots_shrink_with_the_window(station, capture, page):
    drawn = """return [...document.querySelectorAll("canvas")]
        .filter(each => each.height === each.clientHeight).length"""
    station.start(capture, page.watcher.setting, "input.socket=pull")
    page.open(1280, 2000)
    with transmitting(station, capture):
        wait_until(lambda: page.browser.execute_script(drawn) == 3)
        page.resize(1280, 720)
        wait_until(lambda: page.browser.execute_script("return document.body.scrollHeight") == 720)
    station.stop()


def test_markup_in_any_text_stays_text(station, capture, page):
    markup = "<img src=x><b>&amp;"
    station.start(capture, page.watcher.setting)
    page.open()
    station.reload(f'{station.config.read_text()} pcm = {{ code = "{markup}"; }};')
    wait_until(lambda: markup in "".join(page.texts("#hints li")))

    # The daemon refuses such a name, so the page is handed one.
    script = """const [name, done] = arguments;
        Promise.all([import("./page/panels.js"), fetch("status").then(answer => answer.json())])
            .then(([panels, status]) => {
                status.channels[0].name = name;
                panels.showStatus(status, name);
                done([document.querySelector(".channel button").innerText,
                      document.querySelectorAll("img, b").length]);
            });"""
    assert page.browser.execute_async_script(script, markup) == [markup, 0]
    station.stop()


def test_a_path_that_is_not_utf8_is_shown(tmp_path, station, capture, page):
    missing = tmp_path / os.fsdecode("é<b>".encode() + b"\xff") / "a.bits"
    station.start(capture, page.watcher.setting, *output(1, file=missing))
    page.open()
    wait_until(lambda: "/é<b>?/a.bits is failing" in "".join(page.texts("#hints li")))
    station.stop()


def test_plots_that_cannot_be_had_turn_grey(station, capture, page):
    def is_grey():
        return "gray" in page.browser.find_element(By.TAG_NAME, "canvas").value_of_css_property(
            "filter"
        )

    station.start(capture, page.watcher.setting)
    page.open()
    page.wait_for("input", "waiting")
    page.browser.execute_cdp_cmd("Network.enable", {})
    page.browser.execute_cdp_cmd("Network.setBlockedURLs", {"urls": ["*/history*"]})
    wait_until(is_grey)
    assert not page.says_gone()
    page.browser.execute_cdp_cmd("Network.setBlockedURLs", {"urls": []})
    wait_until(lambda: not is_grey())
    station.stop()


def test_awkward_figures_and_many_hints_are_worded_well(station, capture, page):
    station.start(capture, page.watcher.setting)
    page.open()
    earlier, status = station.status(), station.status()
    status["inputs"][0]["dropped_samples"] = 999_600
    status["channels"][0] |= {"bit_rate_hz": 999_999.8, "frequency_offset_hz": -0.2, "ebn0_db": 5}
    status["hints"] = [{"channel": f"c{at}", "text": str(max(at, 20))} for at in range(30)]
    script = """const [status, earlier, done] = arguments;
        import("./page/wording.js").then(words => done([words.daemonFigures(status, earlier),
            words.channelFigures(status.channels[0]), words.warnings(status)]));"""
    daemon, channel, warnings = page.browser.execute_async_script(script, status, earlier)
    assert daemon["dropped"] == {"text": "1.00 M", "tone": "bad"}
    assert (channel["rate"]["text"], channel["carrier"]["text"]) == ("1.00000 Mb/s", "0 Hz")
    assert channel["ebn0"] == {"text": "5.0", "tone": "doubtful"}
    assert warnings[:3] == ["c0 and 20 more: 20", "c21: 21", "c22: 22"] and len(warnings) == 4
    station.stop()
