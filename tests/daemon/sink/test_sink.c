// The choice of a sink's kind, and the rules that the two kinds that write files have in common.
#include "tests/support/check.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/clock.h"
#include "daemon/sink/disk_writer.h"
#include "daemon/sink/output_file.h"
#include "daemon/sink/sink.h"

static const double PATIENCE_S = 60; // for a thread on a busy machine

// Each test runs in a new, empty folder.
struct trial {
    char folder[sizeof "/tmp/pcmfm-XXXXXX"];
    struct timeline *timeline;
    struct sink_settings settings;
    struct error error;
};

static int set_up(void **state)
{
    struct trial *trial = *state = calloc(1, sizeof *trial);
    *trial = (struct trial){.folder = "/tmp/pcmfm-XXXXXX"};
    trial->timeline = timeline_create((struct anchor){.sample_rate_hz = 1e6}, 2, &trial->error);
    return !trial->timeline || !mkdtemp(trial->folder) || chdir(trial->folder);
}

static int tear_down(void **state)
{
    struct trial *trial = *state;
    struct phrase pattern = {""};
    phrase_append(&pattern, "%s/*", trial->folder);
    glob_t found = {0};
    glob(pattern.text, 0, NULL, &found);
    for (size_t index = 0; index < found.gl_pathc; index++)
        unlink(found.gl_pathv[index]);
    globfree(&found);
    const int failure = chdir("/") || rmdir(trial->folder);
    timeline_destroy(trial->timeline);
    free(trial);
    return failure;
}

static void make_file(const char *path, const char *text)
{
    const int fd = file_create_new(path);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    close(fd);
}

static void assert_file_holds(const char *path, const char *expected)
{
    char text[64] = "";
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    assert_int_equal(fread(text, 1, sizeof text - 1, file), strlen(expected));
    fclose(file);
    assert_string_equal(text, expected);
}

static struct sink *open_sink(struct trial *trial)
{
    const struct encoder_settings encoder = {.channel = "a", .bit_rate_hz = 1e5};
    return sink_open(&trial->settings, &encoder, NULL, &trial->error);
}

static struct output_status end_sink(struct sink *sink)
{
    if (sink->kind->hang_up)
        sink->kind->hang_up(sink);
    if (sink->kind->settle)
        sink->kind->settle(sink, clock_now_s() + PATIENCE_S);
    const struct output_status status = delivery_read(&sink->delivery);
    sink_close(sink);
    return status;
}

static void assert_kind(struct trial *trial, const char *name)
{
    struct sink *sink = open_sink(trial);
    assert_non_null(sink);
    assert_string_equal(sink->kind->name, name);
    end_sink(sink);
}

// Nothing is bound or sent here.
static void the_settings_choose_the_kind(void **state)
{
    struct trial *trial = *state;
    assert_null(open_sink(trial));
    trial->settings.file = (struct path){"out.bits"};
    assert_kind(trial, "recorder");
    trial->settings.file = (struct path){""};
    assert_true(endpoint_parse(&trial->settings.endpoint, "udp://127.0.0.1:5560"));
    assert_kind(trial, "udp");
    assert_true(endpoint_parse(&trial->settings.endpoint, "ipc://bits"));
    assert_kind(trial, "zmq");
    trial->settings.tool_file = &(struct output_file){.path = "out.bits"};
    assert_kind(trial, "file");
}

static void put(const struct trial *trial, struct sink *sink, const char *text,
                enum message_role role, bool follows_long_loss)
{
    const struct message message = {(const uint8_t *)text, strlen(text),
                                    .timeline = trial->timeline, .role = role,
                                    .follows_long_loss = follows_long_loss};
    sink->kind->write(sink, &message);
}

// The sink's first file is a.bits, and the name after that is taken.
static void check_rules_of_files(const struct trial *trial, struct sink *sink)
{
    make_file("a-001.bits", "kept");
    put(trial, sink, "P", MESSAGE_PREAMBLE, false);
    put(trial, sink, "one", MESSAGE_DEPENDENT, false);
    put(trial, sink, "P", MESSAGE_PREAMBLE, false);
    put(trial, sink, "two", MESSAGE_DEPENDENT, false);
    put(trial, sink, "three", MESSAGE_STANDALONE, true);
    put(trial, sink, "four", MESSAGE_STANDALONE, true);
    const struct output_status status = end_sink(sink);

    assert_file_holds("a.bits", "Ponetwo");
    assert_file_holds("a-001.bits", "kept");
    assert_file_holds("a-002.bits", "three");
    assert_file_holds("a-003.bits", "four");
    assert_string_equal(status.file, "a-003.bits");
    assert_int_equal(status.bytes, strlen("Ponetwothreefour"));
    assert_int_equal(status.faults, 0);
}

static void a_recorder_takes_one_preamble_and_a_free_name_after_a_long_loss(void **state)
{
    struct trial *trial = *state;
    trial->settings.file = (struct path){CHANNEL_MARK ".bits"};
    check_rules_of_files(trial, open_sink(trial));
}

static void a_file_takes_one_preamble_and_a_free_name_after_a_long_loss(void **state)
{
    struct trial *trial = *state;
    struct output_file file = {"a.bits",
                               .series = {.pattern = CHANNEL_MARK ".bits", .channel = "a"}};
    assert_true(output_files_open(&file, 1, (struct stop_signal){-1}, &trial->error));
    assert_true(output_files_begin(&file, 1, &trial->error));
    trial->settings.tool_file = &file;
    check_rules_of_files(trial, open_sink(trial));
    assert_true(output_files_close(&file, 1, &trial->error));
}

// Otherwise, whoever collects the files would be handed two of one name.
static void a_file_does_not_take_the_number_of_one_that_was_moved_away(void **state)
{
    struct trial *trial = *state;
    struct output_file file = {"a.bits", .series = {.pattern = "a.bits", .channel = ""}};
    assert_true(output_files_open(&file, 1, (struct stop_signal){-1}, &trial->error));
    assert_true(output_files_begin(&file, 1, &trial->error));
    trial->settings.tool_file = &file;
    struct sink *sink = open_sink(trial);
    put(trial, sink, "one", MESSAGE_STANDALONE, true);
    assert_int_equal(rename("a-001.bits", "collected"), 0);
    put(trial, sink, "two", MESSAGE_STANDALONE, true);
    end_sink(sink);
    assert_true(output_files_close(&file, 1, &trial->error));
    assert_file_holds("a-002.bits", "two");
}

static void files_that_never_begin_are_left_as_they_were(void **state)
{
    struct trial *trial = *state;
    make_file("old.bits", "kept");
    struct output_file files[] = {
        {.path = "old.bits"}, {.path = NULL}, {.path = "new.bits"}, {.path = "./new.bits"}};
    assert_false(output_files_open(files, 4, (struct stop_signal){-1}, &trial->error));
    assert_string_equal(trial->error.text, "new.bits and ./new.bits are the same file");
    assert_true(output_files_close(files, 4, &trial->error));
    assert_file_holds("old.bits", "kept");
    assert_int_not_equal(access("new.bits", F_OK), 0);
}

static void assert_next_file(struct file_series *series, int64_t utc_s, const char *expected)
{
    assert_true(file_series_name(series, utc_s * NS_PER_S));
    assert_int_equal(close(file_series_create(series)), 0);
    assert_string_equal(series->path, expected);
}

static void numbers_go_before_the_extension_and_begin_anew_with_each_name(void **state)
{
    (void)state;
    struct file_series series = {.pattern = UTC_MARK ".a.b", .channel = ""};
    assert_next_file(&series, 0, "19700101T000000Z.a.b");
    assert_next_file(&series, 0, "19700101T000000Z.a-001.b");
    assert_next_file(&series, 1, "19700101T000001Z.a.b");
    series.pattern = "./plain";
    assert_next_file(&series, 0, "./plain");
    assert_next_file(&series, 0, "./plain-001");
}

// A recorder whose disk hangs until it is told otherwise.
struct hung_recorder {
    atomic_bool is_hung, is_destroyed;
};

static bool hang(void *context)
{
    const struct hung_recorder *recorder = context;
    while (recorder->is_hung)
        usleep(100);
    return false;
}

static int close_nothing(void *recorder)
{
    (void)recorder;
    return 0;
}

static void note_destruction(void *recorder)
{
    ((struct hung_recorder *)recorder)->is_destroyed = true;
}

static void a_recorder_outlives_its_owner_while_its_disk_hangs(void **state)
{
    struct trial *trial = *state;
    static const struct disk_writer_ops ops = {"hung", hang, close_nothing, note_destruction};
    struct hung_recorder recorder = {.is_hung = true};
    struct recording recording = {.names = {.pattern = "out", .channel = ""}};
    struct delivery delivery;
    delivery_init(&delivery, "out", "");
    struct disk_writer writer = {&ops, &recorder, &recording, .delivery = &delivery};
    assert_true(disk_writer_start(&writer, &trial->error));
    assert_false(disk_writer_join(&writer, clock_now_s() + 0.01));
    disk_writer_release(&writer);
    assert_false(recorder.is_destroyed);

    recorder.is_hung = false;
    const double deadline_s = clock_now_s() + PATIENCE_S;
    while (!recorder.is_destroyed && clock_now_s() < deadline_s)
        usleep(100);
    assert_true(recorder.is_destroyed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_TRIAL(the_settings_choose_the_kind),
        WITH_TRIAL(a_recorder_takes_one_preamble_and_a_free_name_after_a_long_loss),
        WITH_TRIAL(a_file_takes_one_preamble_and_a_free_name_after_a_long_loss),
        WITH_TRIAL(a_file_does_not_take_the_number_of_one_that_was_moved_away),
        WITH_TRIAL(files_that_never_begin_are_left_as_they_were),
        WITH_TRIAL(numbers_go_before_the_extension_and_begin_anew_with_each_name),
        WITH_TRIAL(a_recorder_outlives_its_owner_while_its_disk_hangs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
