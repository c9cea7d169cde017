// Puts words into the page. All of it goes in as text, never as markup.

import {channelFigures, daemonFigures, inputFigures, warnings} from "./wording.js";

const PLACE = `pcmfm at ${location.host}`;
const cards = document.querySelector("#channels");
const gone = document.querySelector("#gone");

// Text that stays the same is left alone, so that it can be selected.
export function setText(element, text) {
    if (element.textContent !== text) element.textContent = text;
}

function fill(panel, figures) {
    for (const [name, {text, tone}] of Object.entries(figures)) {
        const element = panel.querySelector(`[data-figure="${name}"]`);
        const toned = element.closest("h2") ?? element;
        setText(element, text);
        if (tone)
            toned.dataset.tone = tone;
        else
            delete toned.dataset.tone;
    }
}

function resize(list, length, create) {
    while (list.children.length > length) list.lastElementChild.remove();
    while (list.children.length < length) list.append(create());
}

function showInputs(card, diversity) {
    const inputs = diversity?.inputs ?? [], rows = card.querySelector("tbody");
    const blank = document.querySelector("#input").content.firstElementChild;
    card.querySelector("table").hidden = inputs.length === 0;
    resize(rows, inputs.length, () => blank.cloneNode(true));
    inputs.forEach((input, index) => {
        rows.children[index].dataset.input = input.name ?? "";
        fill(rows.children[index], inputFigures(input));
    });
}

export function showStatus(status, chosenName, earlierStatus = status) {
    gone.hidden = true;
    const locked = status.channels.filter(channel => channel.locked).length;
    document.title = `${locked} of ${status.channels.length} locked – ${PLACE}`;
    fill(
        document.querySelector("header"),
        {place: {text: PLACE}, ...daemonFigures(status, earlierStatus)});

    const hints = document.querySelector("#hints"), lines = warnings(status);
    resize(hints, lines.length, () => document.createElement("li"));
    lines.forEach((line, index) => setText(hints.children[index], line));

    const blank = document.querySelector("#channel").content.firstElementChild;
    resize(cards, status.channels.length, () => blank.cloneNode(true));
    status.channels.forEach((channel, index) => {
        const card = cards.children[index];
        card.dataset.name = channel.name;
        card.querySelector("button").setAttribute("aria-pressed", channel.name === chosenName);
        const earlier = earlierStatus.channels.find(each => each.name === channel.name);
        fill(card, channelFigures(channel, earlier));
        showInputs(card, channel.diversity);
    });
}

// Once the daemon does not answer, no channel may go on showing lock.
export function showGone(lastAnswer) {
    const since = lastAnswer ? ` since ${lastAnswer.toLocaleString()}` : "";
    setText(gone, `No answer from the daemon${since}`);
    gone.hidden = false;
    document.title = `No answer – ${PLACE}`;
    for (const card of cards.children) fill(card, {lock: {text: "UNKNOWN", tone: "unknown"}});
}

export function historyCanvases() {
    return [...cards.children].map(card => [card.dataset.name, card.querySelector("canvas")]);
}

export function whenChosen(choose) {
    cards.addEventListener("click", event => {
        const card = event.target.closest(".channel");
        if (card) choose(card.dataset.name, event.target.closest("tr")?.dataset.input);
    });
}
