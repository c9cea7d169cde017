// Reads GNU Radio's polymorphic types (PMTs) in their serialized form: a type byte, a body whose
// numbers are big-endian, and then the children, if any.
#pragma once

#include "daemon/source/bytes.h"

enum pmt_type {
    PMT_TRUE,
    PMT_FALSE,
    PMT_SYMBOL,
    PMT_INT32,
    PMT_DOUBLE,
    PMT_COMPLEX,
    PMT_NIL,
    PMT_PAIR,
    PMT_VECTOR,
    PMT_DICT,
    PMT_UNIFORM_VECTOR,
    PMT_UINT64,
    PMT_TUPLE,
    PMT_INT64,
};

// One PMT, without the children that follow it.
struct pmt {
    uint64_t type, children;
    struct bytes body;
};

// Each of these moves `from` past what it takes, and is false if that is not there.

bool pmt_take(struct bytes *from, struct pmt *pmt);

// Skips that many PMTs with their children, to any depth.
bool pmt_skip(struct bytes *from, uint64_t count);

// An integer, or a finite double.
bool pmt_take_number(struct bytes *from, double *number);

// The value of rx_time: whole seconds, and a fraction of one.
bool pmt_take_time(struct bytes *from, int64_t *utc_ns);

bool pmt_is_symbol(struct pmt pmt, const char *text);
