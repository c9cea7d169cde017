// The one table of configuration keys. The file, --set, --check and the manual all come from it.
// keys.h includes it to make `enum key`, and keys.c to make KEYS, so a new key is one row here.
//
// A row is the key's constant and then its struct field (base/field.h): its name and where its
// value lies; what it accepts; and its help. A key that can be unset is unset by default. The keys
// of a group are consecutive, and are listed and printed in this order.

// clang-format off
KEY(KEY_INPUT_ENDPOINT, "input.endpoint", IN_INPUT(endpoint),
    FIELD_ENDPOINT, .required = true,
    .help = "Where the samples come from")
KEY(KEY_INPUT_SOCKET, "input.socket", IN_INPUT(socket),
    FIELD_CHOICE, .choices = SOCKET_CHOICES, .default_text = "sub",
    .help = "Under overload, sub drops and counts samples; pull holds the sender back")
KEY(KEY_INPUT_BIND, "input.bind", IN_INPUT(bind),
    FIELD_SWITCH, .default_text = "false",
    .help = "Bind the input socket instead of connecting it")
KEY(KEY_INPUT_TOPIC, "input.topic", IN_INPUT(topic),
    FIELD_WORDS, .unset_word = "none",
    .help = "Subscribe only to this topic, whose frame holds no samples; GNU Radio calls it the key")
KEY(KEY_INPUT_FRAMING, "input.framing", IN_INPUT(framing),
    FIELD_CHOICE, .choices = FRAMING_CHOICES, .default_text = "auto",
    .help = "Whether messages begin with GNU Radio's tag header")
KEY(KEY_INPUT_FORMAT, "input.format", IN_INPUT(format),
    FIELD_CHOICE, .choices = INPUT_FORMAT_CHOICES, .required = true,
    .help = "Interleaved I and Q, little-endian, at any level; or another receiver's bits")
KEY(KEY_INPUT_SAMPLE_RATE, "input.sample_rate", IN_INPUT(sample_rate_hz),
    FIELD_NUMBER, .min = MIN_SAMPLE_RATE_HZ, .max = MAX_SAMPLE_RATE_HZ, .unit = "Hz",
    .required = true,
    .help = "Complex samples a second; bits need none")
KEY(KEY_INPUT_CENTER_FREQUENCY, "input.center_frequency", IN_INPUT(center_frequency_hz),
    FIELD_OPTIONAL_NUMBER, .max = MAX_RADIO_FREQUENCY_HZ, .unit = "Hz", .unset_word = "none",
    .help = "Where the radio is tuned")
KEY(KEY_INPUT_SWAP_IQ, "input.swap_iq", IN_INPUT(swap_iq),
    FIELD_SWITCH, .default_text = "false",
    .help = "Undo a mirrored spectrum, before anything else")
KEY(KEY_INPUT_START_TIME, "input.start_time", IN_INPUT(start_time),
    FIELD_TIME, .unset_word = "none",
    .help = "UTC of the first sample; it wins over time tags, a capture's own time and the host's clock")
KEY(KEY_INPUT_BUFFER_MS, "input.buffer_ms", IN_INPUT(buffer_ms),
    FIELD_NUMBER, .min = 1, .max = 600000, .unit = "ms", .default_text = "500",
    .help = "How much input may wait for the receiver")
KEY(KEY_INPUT_RECORD, "input.record", IN_INPUT(record),
    FIELD_PATH, .unset_word = "none",
    .help = "Also record the samples, as SigMF of this name; it may hold " UTC_MARK)
KEY(KEY_INPUT_SECRET_KEY, "input.secret_key", IN_INPUT(keys.secret_file),
    FIELD_PATH, .unset_word = "none",
    .help = SECRET_KEY_HELP)
KEY(KEY_INPUT_PEER_KEYS, "input.peer_keys", IN_INPUT(keys.peers_file),
    FIELD_PATH, .unset_word = "none",
    .help = PEER_KEYS_HELP "; or, if the socket connects, the sender's")

KEY(KEY_SIGNAL_BIT_RATE, "signal.bit_rate", IN_CHANNEL(signal.bit_rate_hz),
    FIELD_NUMBER, .min = MIN_BIT_RATE_HZ, .max = MAX_BIT_RATE_HZ, .unit = "bit/s", .required = true,
    .help = "The data's nominal rate; the true one is tracked")
KEY(KEY_SIGNAL_FREQUENCY_OFFSET, "signal.frequency_offset", IN_CHANNEL(signal.frequency_offset_hz),
    FIELD_NUMBER, .min = -MAX_SAMPLE_RATE_HZ / 2, .max = MAX_SAMPLE_RATE_HZ / 2, .unit = "Hz",
    .default_text = "0",
    .help = "The carrier, from the centre of the capture")
KEY(KEY_SIGNAL_FREQUENCY, "signal.frequency", IN_CHANNEL(signal.frequency_hz),
    FIELD_OPTIONAL_NUMBER, .max = MAX_RADIO_FREQUENCY_HZ, .unit = "Hz", .unset_word = "none",
    .help = "The carrier as a radio frequency, given input.center_frequency")
KEY(KEY_SIGNAL_SEARCH_RANGE, "signal.search_range", IN_CHANNEL(signal.search_range_hz),
    FIELD_OPTIONAL_NUMBER, .max = RECEIVER_MAX_SEARCH_RANGE * MAX_BIT_RATE_HZ, .unit = "Hz",
    .unset_word = "auto",
    .help = "How far either side the carrier is sought; auto is half the bit rate")
KEY(KEY_SIGNAL_MOD_INDEX, "signal.mod_index", IN_CHANNEL(signal.mod_index),
    FIELD_OPTIONAL_NUMBER, .min = RECEIVER_MIN_MOD_INDEX, .max = RECEIVER_MAX_MOD_INDEX,
    .unset_word = "auto",
    .help = "The nominal h, which is still tracked; auto finds any, and tries 0.45 to 1.05 first")
KEY(KEY_SIGNAL_PREMOD, "signal.premod", IN_CHANNEL(signal.premod),
    FIELD_CHOICE, .choices = PREMOD_CHOICES, .default_text = "bessel6",
    .help = "The transmitter's filter: Bessel at 0.7 bit rates, or Gaussian with BT 0.5")
KEY(KEY_SIGNAL_REMOVE_DC, "signal.remove_dc", IN_CHANNEL(signal.removes_dc),
    FIELD_CHOICE, .choices = DC_CHOICES, .default_text = "auto",
    .help = "Remove the radio's DC offset; auto first makes sure that it is not a biphase signal's carrier")
KEY(KEY_SIGNAL_LOOK_AHEAD_MS, "signal.look_ahead_ms", IN_CHANNEL(signal.look_ahead_ms),
    FIELD_OPTIONAL_NUMBER, .min = 0.01, .max = 600000, .unit = "ms", .unset_word = "auto",
    .help = "The longest that a bit waits for later samples, except while acquiring; auto is 700 in the daemon, and no limit in demod")

KEY(KEY_RESAMPLER_KIND, "resampler.kind", IN_CHANNEL(resampler),
    FIELD_CHOICE, .choices = RESAMPLER_CHOICES, .default_text = "auto",
    .help = "What brings the input to 7 samples a bit; auto is the fastest, fused, which on a GPU takes the whole receiver there")

KEY(KEY_NOTCH_ENABLED, "notch.enabled", IN_CHANNEL(notches),
    FIELD_SWITCH, .default_text = "true",
    .help = "Remove interfering tones; it leaves a clean signal unchanged, and adds about 500 bits of latency")

KEY(KEY_BLANKER_ENABLED, "blanker.enabled", IN_CHANNEL(blanks),
    FIELD_SWITCH, .default_text = "true",
    .help = "Blank impulses and radar pulses of up to 24 bits; it leaves a clean signal unchanged")

KEY(KEY_EQUALIZER_ENABLED, "equalizer.enabled", IN_CHANNEL(equalizes),
    FIELD_SWITCH, .default_text = "false",
    .help = "Correct multipath with a CMA equalizer; it bypasses itself where there is none, and adds about 2,000 bits of latency")

KEY(KEY_DIVERSITY_MAX_DELAY_BITS, "diversity.max_delay_bits", IN_CHANNEL(max_delay_bits),
    FIELD_INTEGER, .max = MAX_DELAY_BITS, .default_text = "16384",
    .help = "How far apart the inputs may be; the output waits only as long as they really are")

KEY(KEY_DETECTOR_KIND, "detector.kind", IN_CHANNEL(detector.detection.kind),
    FIELD_CHOICE, .choices = DETECTOR_CHOICES, .default_text = "msd",
    .help = "Multi-symbol detection, or the trellis, which is more sensitive")
KEY(KEY_DETECTOR_WINDOW, "detector.window", IN_CHANNEL(detector.detection.window_bits),
    FIELD_CHOICE, .choices = WINDOW_CHOICES, .default_text = "auto",
    .help = "MSD's observation window, in bits; auto is 7, and fewer for a signal that fits the model badly")
KEY(KEY_DETECTOR_BACKEND, "detector.backend", IN_CHANNEL(detector.backend),
    FIELD_CHOICE, .choices = BACKEND_CHOICES, .default_text = "auto",
    .help = "Where the detector runs; auto takes the GPU if it works")
KEY(KEY_DETECTOR_DEVICE, "detector.device", IN_CHANNEL(detector.device),
    FIELD_INTEGER, .max = 255, .default_text = "0",
    .help = "Which GPU")
KEY(KEY_DETECTOR_SIMD, "detector.simd", IN_CHANNEL(detector.simd),
    FIELD_CHOICE, .choices = SIMD_CHOICES, .default_text = "auto",
    .help = "The instruction set for all work on the CPU; auto is the widest that it has")

KEY(KEY_PCM_CODE, "pcm.code", IN_CHANNEL(pcm.code),
    FIELD_CHOICE, .choices = CODE_CHOICES, .default_text = "nrz-l",
    .help = "The line code to undo")
KEY(KEY_PCM_INVERT, "pcm.invert", IN_CHANNEL(pcm.invert),
    FIELD_SWITCH, .default_text = "false",
    .help = "Invert the decoded data; on the line, the higher frequency is a 1")
KEY(KEY_PCM_SYNC_PATTERN, "pcm.sync_pattern", IN_CHANNEL(pcm.frames.sync_pattern),
    FIELD_HEX, .unset_word = "none",
    .help = "What each minor frame begins with, right-aligned; it turns the frame synchroniser on")
KEY(KEY_PCM_SYNC_BITS, "pcm.sync_bits", IN_CHANNEL(pcm.frames.sync_bits),
    FIELD_OPTIONAL_INTEGER, .min = MIN_SYNC_BITS, .max = MAX_SYNC_BITS, .unset_word = "auto",
    .help = "The pattern's length; auto is 4 for each digit")
KEY(KEY_PCM_FRAME_BITS, "pcm.frame_bits", IN_CHANNEL(pcm.frames.frame_bits),
    FIELD_OPTIONAL_INTEGER, .min = MIN_SYNC_BITS + 1, .max = MAX_FRAME_BITS, .unset_word = "none",
    .help = "A minor frame's length, its pattern included")
KEY(KEY_PCM_WORD_BITS, "pcm.word_bits", IN_CHANNEL(pcm.word_bits),
    FIELD_INTEGER, .min = 4, .max = 64, .default_text = "16",
    .help = "A word's length, for Chapter 10's TMATS")
KEY(KEY_PCM_SEARCH_ERRORS, "pcm.search_errors", IN_CHANNEL(pcm.search_errors),
    FIELD_OPTIONAL_INTEGER, .max = MAX_SYNC_ERRORS, .unset_word = "auto",
    .help = "Wrong bits allowed in a pattern in search and check; auto is 0 of 16, 1 of 24, 3 of 32")
KEY(KEY_PCM_LOCK_ERRORS, "pcm.lock_errors", IN_CHANNEL(pcm.lock_errors),
    FIELD_OPTIONAL_INTEGER, .max = MAX_SYNC_ERRORS, .unset_word = "auto",
    .help = "The same in lock; auto is 2 of 16, 4 of 24, 5 of 32")
KEY(KEY_PCM_CHECK_FRAMES, "pcm.check_frames", IN_CHANNEL(pcm.check_frames),
    FIELD_INTEGER, .max = 15, .default_text = "2",
    .help = "How many patterns must follow the first for lock")
KEY(KEY_PCM_FLYWHEEL_FRAMES, "pcm.flywheel_frames", IN_CHANNEL(pcm.flywheel_frames),
    FIELD_INTEGER, .max = 63, .default_text = "3",
    .help = "How many patterns in a row may be missed in lock")
KEY(KEY_PCM_SLIP_BITS, "pcm.slip_bits", IN_CHANNEL(pcm.slip_bits),
    FIELD_INTEGER, .max = MAX_SLIP_BITS, .default_text = "3",
    .help = "How far either way a pattern is followed in lock")
KEY(KEY_PCM_BERT, "pcm.bert", IN_CHANNEL(pcm.bert),
    FIELD_CHOICE, .choices = BERT_CHOICES, .default_text = "none",
    .help = "Count errors against this pattern, in either polarity")

KEY(KEY_OUTPUT_ENDPOINT, "output.endpoint", IN_OUTPUT(sink.endpoint),
    FIELD_DESTINATION, .unset_word = "none",
    .help = "Where a PUB socket binds, or where datagrams go; the daemon needs this or output.file")
KEY(KEY_OUTPUT_FILE, "output.file", IN_OUTPUT(sink.file),
    FIELD_PATH, .unset_word = "none",
    .help = "Record here instead; it may hold " CHANNEL_MARK " and " UTC_MARK)
KEY(KEY_OUTPUT_FORMAT, "output.format", IN_OUTPUT(format),
    FIELD_CHOICE, .choices = OUTPUT_CHOICES, .default_text = "packed",
    .help = "The format of the bits or frames")
KEY(KEY_OUTPUT_HEADER, "output.header", IN_OUTPUT(sink.has_header),
    FIELD_SWITCH, .default_text = "false",
    .help = "Put a JSON frame with sequence, position and time before each ZeroMQ message")
KEY(KEY_OUTPUT_DQE_BITS, "output.dqe_bits", IN_OUTPUT(dqe_bits),
    FIELD_INTEGER, .min = MIN_DQE_BITS, .max = MAX_DQE_BITS, .default_text = "4096",
    .help = "The length of a dqe payload; a multiple of 8")
KEY(KEY_OUTPUT_ROLLOVER_S, "output.rollover_s", IN_OUTPUT(sink.rollover_s),
    FIELD_OPTIONAL_INTEGER, .min = 1, .max = MAX_ROLLOVER_S, .unit = "s", .unset_word = "none",
    .help = "Begin a new file at each multiple of this in UTC")
// These two stay last among an output's keys, since outputs_match stops here.
KEY(KEY_OUTPUT_SECRET_KEY, "output.secret_key", IN_OUTPUT(sink.keys.secret_file),
    FIELD_PATH, .unset_word = "none",
    .help = SECRET_KEY_HELP)
KEY(KEY_OUTPUT_PEER_KEYS, "output.peer_keys", IN_OUTPUT(sink.keys.peers_file),
    FIELD_PATH, .unset_word = "none",
    .help = PEER_KEYS_HELP)

KEY(KEY_STATUS_ENDPOINT, "status.endpoint", AT(status_endpoint),
    FIELD_ENDPOINT, .unset_word = "none",
    .help = "Where the REP socket for status binds")
KEY(KEY_STATUS_SECRET_KEY, "status.secret_key", AT(status_keys.secret_file),
    FIELD_PATH, .unset_word = "none",
    .help = SECRET_KEY_HELP)
KEY(KEY_STATUS_PEER_KEYS, "status.peer_keys", AT(status_keys.peers_file),
    FIELD_PATH, .unset_word = "none",
    .help = PEER_KEYS_HELP)

KEY(KEY_MONITOR_LISTEN, "monitor.listen", AT(monitor_endpoint),
    FIELD_LISTENING, .unset_word = "none",
    .help = "Where the web page, /status and /metrics are served")
KEY(KEY_MONITOR_HOSTS, "monitor.hosts", AT(monitor_hosts),
    FIELD_HOST_NAMES, .unset_word = "none",
    .help = "Names that the monitor answers to, beside addresses, localhost and the host's own name")
// clang-format on
