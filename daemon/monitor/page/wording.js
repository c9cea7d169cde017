// Turns the status object into what the page shows. Each figure is a text and, if it is good or
// bad, a tone, which style.css gives a colour.

const UNKNOWN = {
    text: "–",
    tone: "unknown"
};
const OFF = {
    text: "off",
    tone: "unknown"
};
const HIGH_LOAD = 0.9; // where the log begins to warn too
// These only choose a colour. They are round figures, not limits of the receiver.
const DOUBTFUL_ERROR_RATE = 1e-5, BAD_ERROR_RATE = 1e-3;
const WEAK_DB = 9;                // about where the error rate becomes doubtful
const SHOWN_WARNINGS = 3;         // more would push the channels off the screen
const SHOWN_BLANKED_SHARE = 1e-4; // noise alone gives less
const FRAME_TONES = {
    search: "bad",
    check: "doubtful",
    lock: "good",
    flywheel: "doubtful"
};
const INPUT_STATES = {
    used: {text: "used", tone: "good"},
    searching: {text: "searching", tone: "doubtful"},
    away: {text: "away", tone: "bad"},
    different_data: {text: "different data", tone: "bad"}
};
const PREFIXES = ["", "k", "M", "G", "T"];

// The power of 1000 that suits a size, and its prefix.
export function scaleOf(size) {
    const wanted = Math.floor(Math.log10(Math.max(Math.abs(size), 1)) / 3);
    const power = Math.min(wanted, PREFIXES.length - 1);
    return {factor: 1000 ** power, prefix: PREFIXES[power]};
}

// A true minus sign, and none before a zero.
export function withMinus(text) {
    return text.replace(/^-(?=0(\.0+)?( |$))/, "").replace("-", "−");
}

function withPrefix(value, digits, unit) {
    const rounded = Number(value.toPrecision(digits)), {factor, prefix} = scaleOf(rounded);
    const number = factor > 1 ? (rounded / factor).toPrecision(digits) : rounded.toFixed(0);
    return withMinus(`${number} ${prefix}${unit}`.trim());
}

function ifKnown(value, describe) {
    return value === null ? UNKNOWN : {text: describe(value)};
}

function fixed(value, decimals, unit = "") {
    return ifKnown(value, () => withMinus(value.toFixed(decimals)) + unit);
}

// Red while it rises, and yellow after that.
function loss(count, earlierCount, unit = "") {
    const tone = count > earlierCount ? "bad" : count > 0 ? "doubtful" : undefined;
    return {text: withPrefix(count, 3, unit), tone};
}

function total(list, count) {
    return list.reduce((sum, each) => sum + count(each), 0);
}

function losses({inputs, channels}) {
    const outputs =
        [...channels.flatMap(channel => channel.outputs), ...inputs.map(input => input.recording)];
    return {
        dropped: total(inputs, input => input.dropped_samples),
        lost: total(inputs, input => input.lost_in_transit_samples + input.lost_in_radio_samples),
        undelivered: total(outputs, output => output?.dropped_bytes ?? 0),
    };
}

function streaming(inputs) {
    const count = inputs.filter(input => input.state === "streaming").length;
    return {
        text: inputs.length > 1 ? `${count} of ${inputs.length} streaming` : inputs[0].state,
        tone: count === inputs.length ? "good" :
            count > 0                 ? "doubtful" :
                                        "bad"
    };
}

function highestLevel(inputs) {
    const levels = inputs.map(input => input.level_dbfs).filter(level => level !== null);
    return fixed(levels.length > 0 ? Math.max(...levels) : null, 1, " dBFS");
}

function duration(seconds) {
    const minutes = Math.floor(seconds / 60), hours = Math.floor(minutes / 60);
    if (hours >= 48) return `${Math.floor(hours / 24)} days`;
    return hours > 0 ? `${hours} h ${minutes % 60} min` : `${minutes} min`;
}

export function daemonFigures(status, earlierStatus) {
    const now = losses(status), earlier = losses(earlierStatus);
    return {
        daemon: {text: `${status.version} on ${status.backend}, up ${duration(status.uptime_s)}`},
        input: streaming(status.inputs),
        level: highestLevel(status.inputs),
        dropped: loss(now.dropped, earlier.dropped),
        lost: loss(now.lost, earlier.lost),
        undelivered: loss(now.undelivered, earlier.undelivered, "B"),
        load: {
            text: `${(100 * status.load).toFixed(0)} %`,
            tone: status.load >= HIGH_LOAD ? "doubtful" : undefined,
        },
        latency: fixed(status.latency_ms, 1, " ms"),
    };
}

function errorRate(bert) {
    if (!bert) return OFF;
    if (!bert.locked) return {text: "no pattern", tone: "bad"};
    const rate = bert.recent_ber;
    if (rate === null) return UNKNOWN;
    return {
        text: rate > 0 ? withMinus(rate.toExponential(1)) : "0",
        tone: rate > BAD_ERROR_RATE    ? "bad" :
            rate > DOUBTFUL_ERROR_RATE ? "doubtful" :
                                         undefined,
    };
}

function strength(ebn0Db) {
    return {tone: ebn0Db < WEAK_DB ? "doubtful" : undefined, ...fixed(ebn0Db, 1)};
}

// The strongest tone is given against the level of what is left in the channel.
function tones({notch, level_dbfs: levelDbfs}) {
    if (!notch) return OFF;
    if (!notch.active) return {text: "none"};
    const overDb = Math.max(...notch.tones.map(tone => tone.level_dbfs)) - levelDbfs;
    const level = `${overDb >= 0.5 ? "+" : ""}${withMinus(overDb.toFixed(0))} dB`;
    return {text: `${notch.tones.length}, ${level}`, tone: "doubtful"};
}

// The share of the time since the last answer.
function blanked(channel, earlier) {
    if (!channel.blanker) return OFF;
    const bits = channel.bits - earlier?.bits;
    const share = (channel.blanker.bits - earlier?.blanker?.bits) / bits;
    if (!(share >= SHOWN_BLANKED_SHARE && bits > 0)) return {text: "none"};
    return {
        text: `${(100 * Math.min(share, 1)).toPrecision(share < 0.995 ? 2 : 3)} %`,
        tone: "doubtful"
    };
}

// An antenna's quality is its Eb/N0, and that of a stream of bits the error rate that it claims.
export function inputFigures(input) {
    return {
        name: {text: input.name ?? "input"},
        state: INPUT_STATES[input.state],
        level: fixed(input.level_dbfs, 1, " dBFS"),
        quality: input.claimed_ber === null ? fixed(input.ebn0_db, 1, " dB") :
                                              {text: withMinus(input.claimed_ber.toExponential(1))},
        delay: fixed(input.delay_bits, 1, " bits"),
        share: fixed(100 * input.share, 0, " %"),
    };
}

export function channelFigures(channel, earlier) {
    const frames = channel.frame_sync, gainDb = channel.diversity?.gain_db ?? null;
    return {
        name: {text: channel.name},
        lock: channel.locked ? {text: "LOCK", tone: "good"} : {text: "NO LOCK", tone: "bad"},
        ebn0: strength(channel.ebn0_db),
        frames: frames ? {text: frames.state, tone: FRAME_TONES[frames.state]} : OFF,
        errors: errorRate(channel.bert),
        carrier: ifKnown(
            channel.frequency_offset_hz,
            hz => (hz >= 0.5 ? "+" : "") + withPrefix(hz, Math.abs(hz) < 1e6 ? 4 : 6, "Hz")),
        rate: ifKnown(channel.bit_rate_hz, hz => withPrefix(hz, 6, "b/s")),
        index: fixed(channel.mod_index, 3),
        tones: tones(channel),
        blanked: blanked(channel, earlier),
        gain: {
            text: gainDb === null ? "" :
                                    `Combining gains ${gainDb.toFixed(1)} dB over the best input`
        },
    };
}

// The hints, and the faults that have no figure of their own, as [whose, what].
function listWarnings(status) {
    const failing = (owner, outputs) =>
        outputs.filter(output => output?.failing)
            .map(output => [owner, `${output.destination} is failing: ${output.last_error}`]);
    const nameOf = input => input ? `Input ${input}` : "Input";
    const all = status.inputs.flatMap(input => failing(nameOf(input.name), [input.recording]));
    for (const {name, outputs, fallback} of status.channels) {
        all.push(...failing(name, outputs));
        if (fallback) all.push([name, `the CPU has taken over: ${fallback.cause}`]);
    }
    if (status.reloads.last_error) all.push(["Reload", status.reloads.last_error]);
    const ownerOf = ({channel, input}) =>
        channel && input ? `${channel}, input ${input}` : channel ?? nameOf(input);
    return [...all, ...status.hints.map(hint => [ownerOf(hint), hint.text])];
}

// A warning that several channels share is shown once.
export function warnings(status) {
    const owners = new Map();
    for (const [owner, text] of listWarnings(status))
        owners.set(text, [...owners.get(text) ?? [], owner]);
    const name = ([first, ...rest]) =>
        rest.length > 1 ? `${first} and ${rest.length} more` : [first, ...rest].join(" and ");
    const lines = [...owners].map(([text, names]) => `${name(names)}: ${text}`);
    if (lines.length <= SHOWN_WARNINGS + 1) return lines;
    const left = lines.splice(SHOWN_WARNINGS);
    return [...lines, `And ${left.length} more, which pcmfm status lists`];
}
