// Polls the daemon for its status and the plots' data, for as long as the page is visible.

import {historyCanvases, setText, showGone, showStatus, whenChosen} from "./panels.js";
import {drawEye, drawHistory, drawSpectrum} from "./plots.js";

const PERIOD_MS = 500;
const TIMEOUT_MS = 3000; // a hung daemon or a pulled cable gives no error, only silence
const EYES_KEPT = 4;

const seen = {
    status: null,
    at: null,
    chosenName: null,
    inputName: null, // whose spectrum is shown
    spectrum: null,
    eyes: [],
    history: null
};

async function ask(path) {
    const response = await fetch(path, {signal: AbortSignal.timeout(TIMEOUT_MS)});
    if (!response.ok) throw new Error(`${path}: ${response.status}`);
    return response.json();
}

function choose(name) {
    if (name !== seen.chosenName) Object.assign(seen, {chosenName: name, eyes: []});
}

function chooseInput(name) {
    if (name !== seen.inputName) Object.assign(seen, {inputName: name, spectrum: null});
}

function chosenChannel() {
    return seen.status.channels.find(channel => channel.name === seen.chosenName);
}

// The spectrum is of one of the chosen channel's inputs.
function chooseInputOfChannel() {
    const names = chosenChannel().from;
    if (!names.includes(seen.inputName)) chooseInput(names[0]);
}

function isStreaming(names) {
    return seen.status.inputs.some(
        input => names.includes(input.name) && input.state === "streaming");
}

function takeStatus(status) {
    const last = seen.status;
    if (!last || status.uptime_s < last.uptime_s || status.reloads.applied !== last.reloads.applied)
        Object.assign(seen, {spectrum: null, eyes: [], history: null});
    Object.assign(seen, {status, at: new Date()});
    if (!status.channels.some(channel => channel.name === seen.chosenName))
        choose(status.channels[0].name);
    chooseInputOfChannel();
    showStatus(status, seen.chosenName, last ?? status);
}

// An answer has no levels while the daemon gathers samples, so the last ones stand.
function takeSpectrum(spectrum, isLive) {
    if (!isLive)
        spectrum.levels_tenths_dbfs = [];
    else if (spectrum.levels_tenths_dbfs.length === 0 && seen.spectrum)
        return;
    seen.spectrum = spectrum;
}

function takeEye(eye, isLive) {
    if (!isLive)
        seen.eyes = [];
    else if (eye.runs_thousandths_bit_rates.length > 0)
        seen.eyes = [...seen.eyes, eye].slice(-EYES_KEPT);
}

function takeHistory(history) {
    for (const track of history.channels) {
        const earlier = seen.history?.channels.find(each => each.name === track.name);
        for (const series of ["ebn0_tenths_db", "locked_percent"])
            track[series] =
                [...earlier?.[series] ?? [], ...track[series]].slice(-history.kept_seconds);
    }
    seen.history = history;
}

function draw() {
    const {status, spectrum, history, chosenName} = seen;
    if (!status || !spectrum || !history) return;
    const units =
        drawSpectrum(document.querySelector("#spectrum canvas"), spectrum, status.channels);
    setText(
        document.querySelector("#spectrum small"),
        (seen.inputName ? `of ${seen.inputName}: ` : "") + units);
    drawEye(document.querySelector("#eye canvas"), seen.eyes, chosenChannel().mod_index);
    setText(
        document.querySelector("#eye small"),
        `of ${chosenName}: deviation in bit rates, over two bits`);
    for (const [name, canvas] of historyCanvases()) {
        const track = history.channels.find(each => each.name === name);
        if (track) drawHistory(canvas, track, history.kept_seconds);
    }
}

async function refreshPlots() {
    const {inputName, chosenName: eyeName} = seen;
    const hasSpectrum = isStreaming([inputName]), hasEye = isStreaming(chosenChannel().from);
    const [spectrum, eye, history] = await Promise.all([
        ask(`page/spectrum?input=${encodeURIComponent(inputName ?? "")}`),
        ask(`page/eye?channel=${encodeURIComponent(eyeName)}`),
        ask(`page/history?from=${seen.history?.next_second ?? 0}`),
    ]);
    if (inputName === seen.inputName) takeSpectrum(spectrum, hasSpectrum);
    if (eyeName === seen.chosenName) takeEye(eye, hasEye);
    takeHistory(history);
    draw();
}

async function refresh() {
    try {
        takeStatus(await ask("status"));
    } catch (failure) {
        seen.status = null; // whatever answers next may be another daemon
        showGone(seen.at);
        throw failure;
    }
    let areFresh = false;
    try {
        await refreshPlots();
        areFresh = true;
    } finally {
        document.body.classList.toggle("has-stale-plots", !areFresh);
    }
}

function untilVisible() {
    return new Promise(
        resume => document.addEventListener("visibilitychange", resume, {once: true}));
}

whenChosen((name, inputName) => {
    choose(name);
    if (!seen.status) return;
    if (inputName) chooseInput(inputName);
    chooseInputOfChannel();
    showStatus(seen.status, name);
});
addEventListener("resize", draw);

for (;;) {
    if (document.hidden) {
        document.title = "pcmfm"; // the count of locked channels would go stale
        await untilVisible();
        seen.status = null;
    }
    await refresh().catch(console.warn);
    await new Promise(resume => setTimeout(resume, PERIOD_MS));
}
