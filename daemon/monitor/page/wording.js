// From the status object to what is shown: each figure is a text and, if it is good or bad, a tone.

const UNKNOWN = {
    text: "–",
    tone: "unknown"
};
const OFF = {
    text: "off",
    tone: "unknown"
};
const HIGH_LOAD = 0.9; // where the log begins to warn too
const FRAME_TONES = {
    search: "bad",
    check: "doubtful",
    lock: "good",
    flywheel: "doubtful"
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
    const {factor, prefix} = scaleOf(value);
    const scaled = value / factor;
    return withMinus(`${factor > 1 ? scaled.toPrecision(digits) : scaled.toFixed(0)} ${prefix}`) +
        unit;
}

function ifKnown(value, describe) {
    return value === null ? UNKNOWN : {text: describe(value)};
}

function fixed(value, decimals, unit = "") {
    return ifKnown(value, () => withMinus(value.toFixed(decimals)) + unit);
}

function loss(samples) {
    return {text: withPrefix(samples, 3, "").trim(), tone: samples > 0 ? "doubtful" : undefined};
}

function duration(seconds) {
    const minutes = Math.floor(seconds / 60), hours = Math.floor(minutes / 60);
    if (hours >= 48) return `${Math.floor(hours / 24)} days`;
    return hours > 0 ? `${hours} h ${minutes % 60} min` : `${minutes} min`;
}

export function daemonFigures(status) {
    const input = status.input;
    return {
        daemon: {text: `${status.version} on ${status.backend}, up ${duration(status.uptime_s)}`},
        input: {text: input.state, tone: input.state === "streaming" ? "good" : "bad"},
        level: fixed(input.level_dbfs, 1, " dBFS"),
        dropped: loss(input.dropped_samples),
        lost: loss(input.lost_in_transit_samples + input.lost_in_radio_samples),
        load: {
            text: `${(100 * status.load).toFixed(0)} %`,
            tone: status.load >= HIGH_LOAD ? "doubtful" : undefined,
        },
        latency: fixed(status.latency_ms, 1, " ms"),
    };
}

function errorRate(tester) {
    if (!tester) return OFF;
    if (!tester.locked) return {text: "no pattern", tone: "bad"};
    return ifKnown(tester.recent_ber, rate => rate > 0 ? withMinus(rate.toExponential(1)) : "0");
}

export function channelFigures(channel) {
    const frames = channel.frame_sync;
    return {
        name: {text: channel.name},
        lock: channel.locked ? {text: "LOCK", tone: "good"} : {text: "NO LOCK", tone: "bad"},
        ebn0: fixed(channel.ebn0_db, 1),
        frames: frames ? {text: frames.state, tone: FRAME_TONES[frames.state]} : OFF,
        errors: errorRate(channel.bert),
        carrier: ifKnown(
            channel.frequency_offset_hz,
            hz => (hz > 0 ? "+" : "") + withPrefix(hz, Math.abs(hz) < 1e6 ? 4 : 6, "Hz")),
        rate: ifKnown(channel.bit_rate_hz, hz => withPrefix(hz, 6, "b/s")),
        index: fixed(channel.mod_index, 3),
    };
}

// The hints, and the faults that have no figure of their own.
export function troubles(status) {
    const lines = status.hints.map(hint => `${hint.channel ?? "Input"}: ${hint.text}`);
    const addIfFailing = (owner, output) => {
        if (output?.failing)
            lines.push(`${owner}: ${output.destination} is failing: ${output.last_error}`);
    };
    addIfFailing("Input", status.input.recording);
    for (const channel of status.channels) {
        channel.outputs.forEach(output => addIfFailing(channel.name, output));
        if (channel.fallback)
            lines.push(`${channel.name}: the CPU has taken over: ${channel.fallback.cause}`);
    }
    if (status.reloads.last_error) lines.push(`Reload: ${status.reloads.last_error}`);
    return lines;
}
