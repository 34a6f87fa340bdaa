/* Separately compiled functions in a linked cubin, with nvdisasm as the oracle. */
#include "gpu/interpret/listing.h"
#include "gpu/sass/encoding.h"
#include "gpu/sass/excerpt.h"
#include "gpu/sass/pointers.h"
#include "gpu/sass/rewrite.h"
#include "support/nvdisasm.h"

constexpr uint64_t FIRST_ADDRESS = 0x7f0111111100;
constexpr uint64_t SECOND_ADDRESS = 0x7f0122222200;

static struct sample {
    const char *name;
    char *image;
    struct cubin cubin;
    struct vector callees;
} samples[] = {{"80"}, {"90a"}};

static int load(void **state)
{
    for (struct sample *sample = samples; sample < samples + G_N_ELEMENTS(samples); sample++) {
        g_autofree char *name = g_strdup_printf("tests/linked.sm_%s.cubin", sample->name);
        size_t size;
        assert_true(g_file_get_contents(testing_built(name), &sample->image, &size, NULL));
        assert_true(cubin_open(&sample->cubin, sample->image, size));
        VECTOR_PUSH(&sample->callees, struct function_address, cubin_find_function(&sample->cubin, "first"),
                    FIRST_ADDRESS);
        VECTOR_PUSH(&sample->callees, struct function_address, cubin_find_function(&sample->cubin, "second"),
                    SECOND_ADDRESS);
    }
    return 0;
}

static bool locate(void *context, const char *name, uint64_t *address)
{
    *address = 0x1000;
    return true;
}

/* Returns the probed code as text, or else the refusal. */
static char *rewrite(const struct sample *sample, const char *kernel, unsigned register_limit)
{
    struct rewritten result;
    struct rewrite_request request = {
        &sample->cubin, kernel, ALL_SPACES, register_limit, {locate, NULL, &sample->callees}};
    char *text = rewrite_kernel(&request, &result) ? nvdisasm_cubin(result.image.bytes, result.image.size)
                                                   : g_strdup(result.refusal);
    rewritten_free(&result);
    return text;
}

static void test_a_table_tells_where_its_functions_will_be(void **state)
{
    for (const struct sample *sample = samples; sample < samples + G_N_ELEMENTS(samples); sample++) {
        struct vector pointers = {0};
        pointers_list(&sample->cubin, &pointers);
        assert_int_equal(VECTOR_COUNT(&pointers, struct function_pointer), 2);
        VECTOR_EACH (struct function_pointer, pointer, &pointers) {
            assert_string_equal(cubin_symbol_name(&sample->cubin, pointer->variable), "readers");
            assert_string_equal(cubin_symbol_name(&sample->cubin, pointer->function),
                                pointer->offset == 8 ? "first" : "second");
            assert_false(pointer->is_constant);
        }
        vector_free(&pointers);
    }
}

static void test_a_call_tries_each_known_function_and_then_the_pointer(void **state)
{
    static const char pattern[] =
        "(?s)ISETP.EQ.U32.AND P0, PT, R(\\d+), 0x11111100, PT.*0x7f01, P0.*@P0 CALL.ABS.NOINC `\\(first\\)"
        ".*0x22222200, PT.*@P0 CALL.ABS.NOINC `\\(second\\).*STG.*CALL.ABS.NOINC R\\1 ";
    for (unsigned i = 0; i < 2 * G_N_ELEMENTS(samples); i++) {
        g_autofree char *text = rewrite(&samples[i / 2], "calls", i % 2 ? 8 : MAX_REGISTERS);
        if (!g_regex_match_simple(pattern, text, 0, 0) || strstr(text, ".text.unlisted"))
            fail_msg("%s", text);
    }
}

static void test_an_address_that_is_taken_is_the_originals(void **state)
{
    for (const struct sample *sample = samples; sample < samples + G_N_ELEMENTS(samples); sample++) {
        g_autofree char *known = rewrite(sample, "takes_known", MAX_REGISTERS);
        g_autofree char *unknown = rewrite(sample, "takes_unknown", MAX_REGISTERS);
        assert_contains(known, "0x22222200");
        assert_contains(unknown, "it takes the address of a separately compiled function");
    }
}

static void test_an_excerpt_lists_as_the_whole_cubin_does(void **state)
{
    const struct cubin *cubin = &samples[1].cubin;
    struct vector names = {0}, excerpt = {0};
    VECTOR_PUSH(&names, const char *, "calls");
    VECTOR_PUSH(&names, const char *, "second");
    assert_false(excerpt_loses_lines(cubin));
    excerpt_write(cubin, &names, &excerpt);
    assert_true(excerpt.size < cubin->size / 4);

    struct error err;
    struct listings *listings = listings_new();
    const struct listing *whole = listings_add(listings, cubin->bytes, cubin->size, "second");
    const struct listing *cut = listings_add(listings, excerpt.bytes, excerpt.size, "second");
    assert_null(listings_add(listings, excerpt.bytes, excerpt.size, "first"));
    assert_true(listings_disassemble(listings, &err));
    assert_true(listing_bytes(cut) > 0 && listing_bytes(cut) == listing_bytes(whole));
    for (size_t offset = 0; offset < listing_bytes(cut); offset += LISTING_INSTRUCTION_BYTES)
        assert_string_equal(listing_text(cut, offset), listing_text(whole, offset));
    listings_free(listings);
    vector_free(&names);
    vector_free(&excerpt);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_table_tells_where_its_functions_will_be),
        cmocka_unit_test(test_a_call_tries_each_known_function_and_then_the_pointer),
        cmocka_unit_test(test_an_address_that_is_taken_is_the_originals),
        cmocka_unit_test(test_an_excerpt_lists_as_the_whole_cubin_does),
    };
    return nvdisasm_available() ? cmocka_run_group_tests(tests, load, NULL) : TEST_SKIPPED;
}
