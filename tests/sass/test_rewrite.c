/* The decoder and the rewriter on kernels that nvcc compiled, with nvdisasm as the oracle. */
#include "gpu/sass/access.h"
#include "gpu/sass/reach.h"
#include "gpu/sass/rewrite.h"
#include "gpu/sass/schedule.h"
#include "gpu/sass/survey.h"
#include "support/nvdisasm.h"

constexpr uint64_t VARIABLE_ADDRESS = 0x7f0123456780;

static struct sample {
    const char *name;
    char *image;
    size_t size;
    struct cubin cubin;
    struct vector code; /* of all its kernels */
    char **text;
} samples[] = {{"80"}, {"86"}, {"89"}, {"90a"}};

#define EACH_SAMPLE(sample) \
    for (struct sample * (sample) = samples; (sample) < samples + G_N_ELEMENTS(samples); (sample)++)
#define HOPPER (&samples[3])

static int load(void **state)
{
    EACH_SAMPLE(sample)
    {
        g_autofree char *name = g_strdup_printf("tests/forms.sm_%s.cubin", sample->name);
        assert_true(g_file_get_contents(testing_built(name), &sample->image, &sample->size, NULL));
        assert_true(cubin_open(&sample->cubin, sample->image, sample->size));
        for (size_t i = 0; i < sample->cubin.section_count; i++)
            if (sample->cubin.sections[i].sh_flags & SHF_EXECINSTR)
                vector_append(&sample->code, sample->image + sample->cubin.sections[i].sh_offset,
                              sample->cubin.sections[i].sh_size);
        sample->text = nvdisasm_code(sample->code.bytes, sample->code.size, cubin_architecture(&sample->cubin));
    }
    return 0;
}

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, 0, 0);
}

static const char *unguarded(const char *text)
{
    return text[0] == '@' ? strchr(text, ' ') + 1 : text;
}

static unsigned bytes_in_text(const char *text)
{
    static const struct {
        const char *pattern;
        unsigned bytes;
    } widths[] = {{"^(LDSM|STSM)|^\\S*\\.(128|F32x4)\\b", 16},
                  {"^\\S*\\.([SF]?64|F32x2)\\b", 8},
                  {"^\\S*\\.[US]16\\b", 2},
                  {"^\\S*\\.[US]8\\b", 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(widths); i++)
        if (matches(widths[i].pattern, text))
            return widths[i].bytes;
    return 4;
}

/* As nvdisasm writes it, as a pattern. */
static char *address_pattern(const struct address *address)
{
    GString *pattern = g_string_new("\\[");
    if (address->base != RZ)
        g_string_append_printf(pattern, "R%u%s", address->base, address->wide_base ? "(\\.64)?" : "");
    if (address->shift)
        g_string_append_printf(pattern, "\\.X%u", 1U << address->shift);
    g_string_append_printf(pattern, address->uniform != URZ ? "\\+?UR%u" : "(\\+URZ)?", address->uniform);
    if (address->offset)
        g_string_append_printf(pattern, "\\+?%s0x%x", address->offset < 0 ? "-" : "", abs(address->offset));
    return g_string_free(g_string_append(pattern, "\\]"), FALSE);
}

static void check_access(const struct access *access, const char *text)
{
    g_autofree char *address = address_pattern(&access->address);
    if (!matches(address, text) || access->slot.bytes != bytes_in_text(text))
        fail_msg("%s was decoded as %u bytes at %s", text, access->slot.bytes, address);
    assert_int_equal(access->generic, matches("^(LD|ST|ATOM)\\.", text));
    assert_int_equal(access->slot.direction == ACCESS_ATOMIC, matches("^(ATOM|RED)", text));
}

static void check_copy(const struct copy *copy, const char *text)
{
    g_autofree char *address = g_strdup_printf("[UR%u]", copy->address);
    assert_contains(text, address);
    unsigned rank = 0;
    while (rank < TENSOR_MAX_RANK && copy->operands[rank] != URZ)
        rank++;
    g_autofree char *pattern = copy->form == COPY_TILE ? g_strdup_printf("^UTMA\\w+\\.%uD", rank)
                                                       : g_strdup_printf("^UBLK.*, UR%u$", copy->operands[0]);
    assert_true(matches(pattern, text));
}

static void test_every_access_decodes_as_nvdisasm_shows_it(void **state)
{
    EACH_SAMPLE(sample)
    {
        const struct target *target = target_find(cubin_architecture(&sample->cubin));
        unsigned decoded = 0;
        for (size_t i = 0; sample->text[i]; i++) {
            struct sass instruction = VECTOR_ITEMS(&sample->code, struct sass)[i];
            const char *text = unguarded(sample->text[i]), *mnemonic = sass_mnemonic(instruction);
            if (mnemonic && strncmp(text, mnemonic, strcmp(mnemonic, "REDG") ? strlen(mnemonic) : strlen("RED")) != 0)
                fail_msg("%s is taken for %s", text, mnemonic);

            struct memory_instruction memory;
            enum decoding decoding = access_decode(target, instruction, &memory);
            bool is_access = matches("^((LD|ST|ATOM)(G|S|L|SM|GSTS)?|REDG?|UTMA(LD|ST|RED)G|UBLKCP)[. ]", text) &&
                             !g_str_has_prefix(sample->text[i], "@!PT");
            assert_int_equal(decoding, is_access ? DECODED : matches("^(TEX|SUST)", text) ? UNKNOWN_FORM : NOT_MEMORY);
            decoded += is_access;
            if (is_access && memory.is_copy)
                check_copy(&memory.copy, text);
            for (unsigned j = 0; is_access && !memory.is_copy && j < memory.access_count; j++)
                check_access(&memory.accesses[j], text);
        }
        assert_true(decoded > 60);
    }
}

/* Fails if a pattern finds a number under 64 that is not in the mask. */
static void each_number(const char *pattern, const char *text, uint64_t allowed)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *digits = g_match_info_fetch(match, 1);
        uint64_t number = g_ascii_strtoull(digits, NULL, 10);
        if (number < 64 && !(allowed >> number & 1))
            fail_msg("%s uses number %s, which is taken for free", text, digits);
    }
}

static void test_what_is_taken_for_free_is_never_named(void **state)
{
    EACH_SAMPLE(sample)
    {
        const struct sass *code = VECTOR_ITEMS(&sample->code, struct sass);
        struct survey survey = {target_find(cubin_architecture(&sample->cubin))};
        survey_add(&survey, code, VECTOR_COUNT(&sample->code, struct sass));
        for (size_t i = 0; sample->text[i]; i++) {
            struct reach reach;
            reach_analyse(survey.target, &code[i], 1, &reach);
            each_number("\\bR(\\d+)", sample->text[i], reach.named | ~(uint64_t)UINT32_MAX);
            each_number("\\bP(\\d)", sample->text[i], survey.predicates_written);
            each_number("\\bUR(\\d+)", sample->text[i], survey.uniforms_written);
        }
    }
}

/* A sparse product has a fifth register, and the A of a DMMA.16x8x16 takes sixteen. */
static void test_all_of_a_matrix_products_registers_are_named(void **state)
{
    struct sass sparse = {0x000014080408723c, 0x010fe20000005aff}, wide = sass_blank(OP_DMMA, FORM_REGISTERS);
    sass_set(&sparse, F_RD, 40);
    sass_set(&sparse, F_RA, 44);
    sass_set(&sparse, F_RB, 48);
    sass_set(&wide, F_RD, 40);
    sass_set(&wide, F_RA, 8);
    sass_set(&wide, F_RB, 48);
    sass_set(&wide, F_RC, RZ);
    g_auto(GStrv) text = nvdisasm_code(&sparse, sizeof sparse, 90);
    assert_contains(text[0], "R40, R44, R48, RZ, R20");
    struct reach reach;
    reach_analyse(target_find(90), &sparse, 1, &reach);
    assert_int_equal(reach.named, 1U << 20);
    reach_analyse(target_find(90), &wide, 1, &reach);
    assert_int_equal(reach.named & ~1U, 0xffffU << 8);
}

static bool locate(void *context, const char *name, uint64_t *address)
{
    *address = VARIABLE_ADDRESS;
    return true;
}

static struct rewritten rewrite(const struct sample *sample, const char *kernel, unsigned register_limit, bool traces)
{
    struct rewritten result;
    struct rewrite_request request = {&sample->cubin, kernel, ALL_SPACES, register_limit, {locate}, .traces = traces};
    if (!rewrite_kernel(&request, &result))
        fail_msg("%s: %s", kernel, result.refusal);
    return result;
}

static const struct sass *code_of(const struct cubin *cubin, const char *kernel, size_t *count)
{
    const Elf64_Shdr *section = &cubin->sections[cubin_code_section(cubin, cubin_find_kernel(cubin, kernel))];
    *count = section->sh_size / SASS_BYTES;
    return (const struct sass *)(cubin->bytes + section->sh_offset);
}

static bool same_work(struct sass a, struct sass b)
{
    return a.low == b.low && sass_get(a, FIELD(64, 41)) == sass_get(b, FIELD(64, 41));
}

/* Every instruction stays where it was, or a branch there leads to a probe that holds it. */
static void check_nothing_is_lost(const struct sample *sample, const char *kernel, const struct rewritten *result,
                                  struct vector *all_code)
{
    struct cubin probed;
    size_t count, probed_count;
    assert_true(cubin_open(&probed, result->image.bytes, result->image.size));
    const struct sass *before = code_of(&sample->cubin, kernel, &count),
                      *after = code_of(&probed, kernel, &probed_count);
    const struct target *target = target_find(cubin_architecture(&probed));
    for (size_t i = 0; i < count; i++) {
        if (same_work(before[i], after[i]))
            continue;
        assert_int_equal(sass_opcode(after[i]), OP_BRA);
        size_t at = i + 1 + target_branch_distance(target, after[i]);
        assert_in_range(at, count, probed_count - 1);
        while (at < probed_count && !same_work(before[i], after[at]))
            at++;
        assert_true(at < probed_count);
    }
    vector_append(all_code, after, probed_count * SASS_BYTES);
    cubin_close(&probed);
}

static void test_probed_kernels_are_valid_and_keep_to_their_registers(void **state)
{
    static const char *const kernels[] = {"plain", "atomics", "generic", "shared", "local", "variables", "copies"};
    EACH_SAMPLE(sample)
    {
        for (unsigned mode = 0; mode < 4; mode++) {
            bool spills = mode % 2, traces = mode / 2;
            struct vector code = {0};
            size_t ends[G_N_ELEMENTS(kernels)], count = G_N_ELEMENTS(kernels) - (sample != HOPPER);
            unsigned registers[G_N_ELEMENTS(kernels)];
            for (size_t k = 0; k < count; k++) {
                struct rewritten result = rewrite(sample, kernels[k], spills ? 8 : MAX_REGISTERS, traces);
                assert_int_equal(result.spills, spills);
                check_nothing_is_lost(sample, kernels[k], &result, &code);
                ends[k] = VECTOR_COUNT(&code, struct sass);
                registers[k] = result.registers - RESERVED_REGISTERS;
                if (k == 0 && mode == 0)
                    g_free(nvdisasm_cubin(result.image.bytes, result.image.size));
                rewritten_free(&result);
            }
            g_auto(GStrv) text = nvdisasm_code(code.bytes, code.size, cubin_architecture(&sample->cubin));
            for (size_t i = 0, k = 0; text[i]; i++) {
                k += i == ends[k];
                each_number("\\bR(\\d+)", text[i], (UINT64_C(1) << registers[k]) - 1);
            }
            vector_free(&code);
        }
    }
}

/* cuSOLVER has a DFMA whose result is used straight after such an EXIT. */
static void test_a_guarded_exit_keeps_its_stall(void **state)
{
    enum { STALL = 11 };
    g_autofree char *image = g_memdup2(HOPPER->image, HOPPER->size);
    struct sample slow = {0};
    size_t count, probed_count, exits = 0;
    assert_true(cubin_open(&slow.cubin, image, HOPPER->size));
    struct sass *code = (struct sass *)code_of(&slow.cubin, "leaves_early", &count);
    for (size_t i = 0; i < count; i++)
        if (sass_opcode(code[i]) == OP_EXIT)
            sass_set(&code[i], F_STALL, STALL);

    struct rewritten result = rewrite(&slow, "leaves_early", MAX_REGISTERS, false);
    struct cubin probed;
    assert_true(cubin_open(&probed, result.image.bytes, result.image.size));
    const struct sass *after = code_of(&probed, "leaves_early", &probed_count);
    for (size_t i = 0; i < count; i++) {
        if (sass_opcode(code[i]) == OP_EXIT && sass_get(code[i], F_GUARD) != PT) {
            assert_int_equal(sass_opcode(after[i]), OP_BRA);
            assert_int_equal(sass_get(after[i], F_STALL), STALL);
            exits++;
        }
    }
    assert_int_equal(exits, 1);
    cubin_close(&probed);
    cubin_close(&slow.cubin);
    rewritten_free(&result);
}

static unsigned count_repeats(const char *kernel)
{
    struct rewritten result = rewrite(HOPPER, kernel, MAX_REGISTERS, false);
    unsigned count = 0;
    for (size_t i = 0; i < VECTOR_COUNT(&result.slots, struct probe_slot); i++)
        count += VECTOR_ITEMS(&result.slots, struct probe_slot)[i].repeats != 0;
    rewritten_free(&result);
    return count;
}

static void test_only_accesses_through_an_unchanged_register_repeat(void **state)
{
    assert_int_equal(count_repeats("unrolled"), 7);
    assert_int_equal(count_repeats("chased"), 0);
}

static void test_variables_are_the_originals(void **state)
{
    struct rewritten result = rewrite(HOPPER, "variables", MAX_REGISTERS, false);
    uint64_t address = VARIABLE_ADDRESS;
    assert_non_null(memmem(result.image.bytes, result.image.size, &address, sizeof address));
    assert_string_equal(result.constant_name, "factors");
    assert_int_equal(result.constant_bytes, 8 * sizeof(int));
    assert_int_equal(VECTOR_COUNT(&result.parameters, struct kernel_parameter), 1);
    rewritten_free(&result);
}

static void test_textures_are_named(void **state)
{
    struct rewritten result = rewrite(HOPPER, "textured", MAX_REGISTERS, false);
    assert_int_equal(VECTOR_COUNT(&result.unprobed, struct unprobed), 2);
    assert_string_equal(VECTOR_ITEMS(&result.unprobed, struct unprobed)[0].mnemonic, "TEX");
    assert_string_equal(VECTOR_ITEMS(&result.unprobed, struct unprobed)[1].mnemonic, "SUST");
    rewritten_free(&result);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_access_decodes_as_nvdisasm_shows_it),
        cmocka_unit_test(test_what_is_taken_for_free_is_never_named),
        cmocka_unit_test(test_all_of_a_matrix_products_registers_are_named),
        cmocka_unit_test(test_probed_kernels_are_valid_and_keep_to_their_registers),
        cmocka_unit_test(test_a_guarded_exit_keeps_its_stall),
        cmocka_unit_test(test_only_accesses_through_an_unchanged_register_repeat),
        cmocka_unit_test(test_variables_are_the_originals),
        cmocka_unit_test(test_textures_are_named),
    };
    return nvdisasm_available() ? cmocka_run_group_tests(tests, load, NULL) : TEST_SKIPPED;
}
