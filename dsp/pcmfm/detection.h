// How the user wants bits decided.
#pragma once

enum detector_kind {
    DETECTOR_MSD,
    DETECTOR_TRELLIS,
};

enum {
    USUAL_WINDOW_BITS = 7,          // 9 would gain about 0.1 dB for several times the work
    LONGEST_WINDOW_FOR_TRELLIS = 3, // no longer one does better than the trellis under wander
    // MSD takes the usual window. For a strong signal that fits the model badly, either detector
    // gives way to MSD with a shorter one.
    WINDOW_AUTO = -1,
};

struct detection {
    enum detector_kind kind;
    int window_bits; // MSD's N, or WINDOW_AUTO; any number keeps the trellis from giving way
};
