// When a recording is synced. The test has its own fsync and fdatasync, which count the calls.
#include "tests/support/check.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/clock.h"
#include "daemon/sink/sigmf_recording.h"

static atomic_int data_syncs, whole_syncs, data_failure;
static atomic_bool is_disk_busy;

int fdatasync(int fildes)
{
    (void)fildes;
    while (is_disk_busy)
        usleep(100);
    data_syncs++;
    errno = data_failure;
    return data_failure ? -1 : 0;
}

int fsync(int fd)
{
    (void)fd;
    whole_syncs++;
    return 0;
}

struct trial {
    char folder[sizeof "/tmp/pcmfm-XXXXXX"];
    struct sigmf_recording pair;
};

static const struct anchor FIRST = {.sample_rate_hz = 1e6};

static int set_up(void **state)
{
    struct trial *trial = *state = calloc(1, sizeof *trial);
    *trial = (struct trial){.folder = "/tmp/pcmfm-XXXXXX"};
    struct input_config input = {.sample_rate_hz = 1e6};
    snprintf(input.record.text, sizeof input.record.text, "%s/iq", mkdtemp(trial->folder));
    sigmf_recording_init(&trial->pair, &input);
    data_syncs = whole_syncs = data_failure = 0;
    return sigmf_recording_open(&trial->pair, FIRST);
}

static int tear_down(void **state)
{
    struct trial *trial = *state;
    unlink(trial->pair.data.names.path);
    unlink(trial->pair.meta_path);
    const int failure = rmdir(trial->folder);
    free(trial);
    return failure;
}

static void write_a_sample(struct recording *recording)
{
    assert_int_equal(recording_write(recording, (const uint8_t[4]){0}, 4), 0);
}

static void begin_sync(struct recording *recording)
{
    assert_near(recording->syncer.due_s - clock_now_s(), 0, 5);
    recording->syncer.due_s = clock_now_s();
    assert_int_equal(recording_sync_if_due(recording), 0);
}

static int end_sync(struct recording *recording)
{
    int failure = 0;
    while (recording->syncer.is_running)
        failure = recording_sync_if_due(recording);
    return failure;
}

static void writing_goes_on_during_a_sync_and_the_end_syncs_the_rest(void **state)
{
    struct sigmf_recording *pair = &((struct trial *)*state)->pair;
    write_a_sample(&pair->data);
    is_disk_busy = true;
    begin_sync(&pair->data);
    write_a_sample(&pair->data);
    assert_int_equal(recording_sync_if_due(&pair->data), 0);
    assert_int_equal(data_syncs, 0);
    is_disk_busy = false;
    assert_int_equal(end_sync(&pair->data), 0);
    assert_int_equal(data_syncs, 1);
    assert_int_equal(whole_syncs, 2); // the metadata and the folder

    assert_int_equal(sigmf_recording_close(pair), 0);
    assert_int_equal(data_syncs, 2);
    assert_int_equal(whole_syncs, 2);
}

static void a_sync_that_fails_is_reported(void **state)
{
    struct sigmf_recording *pair = &((struct trial *)*state)->pair;
    data_failure = EIO;
    write_a_sample(&pair->data);
    begin_sync(&pair->data);
    assert_int_equal(end_sync(&pair->data), EIO);
    write_a_sample(&pair->data);
    assert_int_equal(sigmf_recording_close(pair), EIO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_TRIAL(writing_goes_on_during_a_sync_and_the_end_syncs_the_rest),
        WITH_TRIAL(a_sync_that_fails_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
