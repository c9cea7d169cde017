// The one table of metrics: each one's name, and where its value lies in the status object.
#pragma once

// What there is a series for. It gives the labels, and the object in which the path starts.
enum metric_scope {
    OF_DAEMON,
    OF_CHANNEL,
    OF_OUTPUT,
    OF_HINT,
};

enum metric_reading {
    READ_NUMBER,       // true is 1, and null gives no series
    READ_MILLISECONDS, // the same, as seconds
    READ_PRESENCE,     // 1, or 0 for null
    READ_STATE,        // a series for each of `states`, of which the one that the text names is 1
    READ_TEXT,         // 1, with the text as a label that is named as its member
};

struct metric {
    const char *name; // after "pcmfm_"; a counter's ends in "_total". NULL ends the list
    enum metric_scope scope;
    const char *part;   // the object within the scope's, or NULL
    const char *member; // within that
    const char *help;
    enum metric_reading reading;
    const char *const *states; // NULL ends them
};

extern const struct metric METRICS[];
