// A share of one core, for work that must not take more however much of it there is.
#pragma once

#include <math.h>
#include <stdbool.h>

struct allowance {
    double share;
    double most_s;         // that can be saved up
    double longest_wait_s; // any debt that takes longer to pay is forgiven
    double left_s;         // below 0 after work that was longer than what was left
    double paid_until_s;
};

static inline bool allowance_has_some(struct allowance *allowance, double now_s)
{
    const double earned_s = allowance->share * (now_s - allowance->paid_until_s);
    allowance->left_s = fmin(allowance->left_s + earned_s, allowance->most_s);
    allowance->paid_until_s = now_s;
    return allowance->left_s > 0;
}

static inline void allowance_spend(struct allowance *allowance, double cpu_s)
{
    allowance->left_s =
        fmax(allowance->left_s - cpu_s, -allowance->share * allowance->longest_wait_s);
}
