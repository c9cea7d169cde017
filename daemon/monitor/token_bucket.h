// A token bucket whose tokens are seconds of CPU time. It holds some work to a share of one core,
// however much of that work there is. A job's cost is known only afterwards, so unlike the textbook
// bucket, this one may go into debt.
#pragma once

#include <math.h>
#include <stdbool.h>

struct token_bucket {
    double share;      // of a core: the tokens that are added each second
    double capacity_s; // the most that can be saved up
    double max_wait_s; // debt that would take longer than this to repay is forgiven
    double tokens_s;   // negative while in debt
    double filled_at_s;
};

static inline bool token_bucket_has_tokens(struct token_bucket *bucket, double now_s)
{
    const double earned_s = bucket->share * (now_s - bucket->filled_at_s);
    bucket->tokens_s = fmin(bucket->tokens_s + earned_s, bucket->capacity_s);
    bucket->filled_at_s = now_s;
    return bucket->tokens_s > 0;
}

static inline void token_bucket_spend(struct token_bucket *bucket, double cpu_s)
{
    bucket->tokens_s = fmax(bucket->tokens_s - cpu_s, -bucket->share * bucket->max_wait_s);
}
