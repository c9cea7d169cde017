// What a receiver does to all its stages alike, so that it can walk a list of them.
#pragma once

// A flush decides the bits that the stages hold by pushing silence through them. It saves every
// stage's state first and restores it afterwards, so the samples that follow meet no trace of it.
struct stage {
    void *self;
    void (*save)(void *self);
    void (*restore)(void *self);
    void (*reset)(void *self); // a cold start, as after lost samples
    void (*destroy)(void *self);
};
