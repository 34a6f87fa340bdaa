/* The record stream, from the guest's writer to the command's reader. */
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "record/records_reader.h"
#include "report/report.h"
#include "support/testing.h"

enum { LARGEST = 20000 };

static size_t size_of(uint32_t number)
{
    return (size_t)number * 7919 % LARGEST;
}

/* A process writes `count` records, each filled with its own number, and is then killed. */
static void write_and_die(const char *stream, uint32_t count, rlim_t room)
{
    setenv(RECORDS_FOLDER_VARIABLE, testing_path(""), 1);
    pid_t child = fork();
    if (child == 0) {
        static uint8_t payload[LARGEST];
        struct records records;
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, room});
        records_open(&records, stream);
        for (uint32_t number = 1; number <= count; number++)
            records_write(&records, number, memset(payload, (int)number, LARGEST), size_of(number));
        raise(SIGKILL);
    }
    int status;
    waitpid(child, &status, 0);
    assert_int_equal(WTERMSIG(status), SIGKILL);
}

static uint32_t read_back(const char *stream, struct run *run)
{
    struct error err;
    g_autoptr(GPtrArray) files = records_list(testing_path(""), stream);
    assert_int_equal(files->len, 1);
    struct records_reader *reader = records_reader_open(files->pdata[0], run, &err);
    uint32_t count = 0;
    for (struct record record; records_reader_next(reader, &record);) {
        assert_int_equal(record.type, ++count);
        assert_int_equal(record.size, size_of(count));
        assert_int_equal(((const uint8_t *)record.payload)[record.size - 1], (uint8_t)count);
    }
    records_reader_close(reader);
    return count;
}

static void test_a_killed_writer_loses_nothing(void **state)
{
    struct run *run = testing_run();
    write_and_die("killed", 1000, RLIM_INFINITY);
    assert_int_equal(read_back("killed", run), 1000);
    assert_true(run_complete(run));
    run_close(run);
}

static void test_running_out_of_room_ends_the_stream_and_says_so(void **state)
{
    struct run *run = testing_run();
    write_and_die("full", 1000, 1 << 20);
    assert_in_range(read_back("full", run), 40, 110);
    json_auto_t *gaps = report_gaps(run);
    assert_contains(json_string_value(json_object_get(json_array_get(gaps, 0), "reason")), "stopped recording early");
    run_close(run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_killed_writer_loses_nothing),
        cmocka_unit_test(test_running_out_of_room_ends_the_stream_and_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
