// The monitor's share of a core, on a clock of the test's own.
#include "daemon/monitor/token_bucket.h"
#include "tests/support/check.h"

static void endless_work_gets_its_share_and_what_was_saved(void **state)
{
    (void)state;
    const double idle_s = 1e6, busy_s = 100, poll_s = 0.1, longest_job_s = 0.02;
    struct token_bucket bucket = {.share = 0.02, .capacity_s = 0.05, .max_wait_s = 60};
    uint64_t seed = 1;
    double spent_s = 0, now_s = idle_s;
    while (now_s < idle_s + busy_s) {
        const bool works = token_bucket_has_tokens(&bucket, now_s);
        const double job_s = works ? draw(&seed, 0, longest_job_s) : 0;
        token_bucket_spend(&bucket, job_s);
        spent_s += job_s;
        now_s += works ? job_s : poll_s;
    }
    assert_near(spent_s, bucket.share * busy_s + bucket.capacity_s, longest_job_s);
}

static void one_long_job_costs_no_more_than_the_longest_wait(void **state)
{
    (void)state;
    struct token_bucket bucket = {.share = 0.02, .capacity_s = 0.05, .max_wait_s = 5};
    assert_true(token_bucket_has_tokens(&bucket, 100));
    token_bucket_spend(&bucket, 1);
    assert_false(token_bucket_has_tokens(&bucket, 104.9));
    assert_true(token_bucket_has_tokens(&bucket, 105.1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(endless_work_gets_its_share_and_what_was_saved),
        cmocka_unit_test(one_long_job_costs_no_more_than_the_longest_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
