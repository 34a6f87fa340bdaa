/* What the probes' assembler emits, as nvdisasm reads it, and how it schedules. */
#include "gpu/sass/emit.h"
#include "support/nvdisasm.h"

static struct program program;

static struct stream *start(unsigned architecture)
{
    program_start(&program, target_find(architecture), 5);
    program.voted = 6;
    return &program.streams[HOT];
}

static struct vector finish(void)
{
    struct vector code = {0};
    program_link(&program, &code);
    program_free(&program);
    return code;
}

static void expect_text(unsigned architecture, const char *const *expected)
{
    struct vector code = finish();
    g_auto(GStrv) lines = nvdisasm_code(code.bytes, code.size, architecture);
    g_autofree char *found = g_strjoinv("\n", lines), *wanted = g_strjoinv("\n", (char **)expected);
    g_autoptr(GString) text = g_string_new(found);
    g_string_replace(text, "NOP\n", "", 0);
    assert_string_equal(text->str, wanted);
    vector_free(&code);
}

static void test_each_instruction_reads_back_as_meant(void **state)
{
    struct stream *s = start(90);
    emit_move(when(s, NOT | 1), 2, BANK0(0x210));
    emit_select(s, 3, 2, 4, IMM(7));
    emit_add_wide(s, 4, 6, 7, UREG(8), UREG(9), 1);
    emit_uniform_add(s, 61, 1);
    emit_multiply_add_wide(s, 8, 2, REG(3), BANK0(0x218));
    emit_logic_test(s, 0, 2, IMM(15), 3, LUT_A & LUT_B, 1);
    emit_shift_right(s, 2, 4, 5, 27);
    emit_compare(s, 1, 2, IS_LESS | SIGNED, REG(RZ), OR, 3);
    emit_predicate_from_uniform(s, 2, NOT | 3);
    emit_special(s, 2, SR_LANES_BELOW);
    emit_vote(s, 3, 1, NOT | 2);
    emit_match_all(s, 2, 3);
    emit_reduce_or(s, 62, 2);
    emit_count_bits(s, 2, UREG(62));
    emit_load(s, 2, 4, -8, 8, ORDER_STRONG_GPU);
    emit_reduction(s, ATOMIC_OR, 4, 4, 2, 4);
    emit_claim(s, 2, 4, 6, 8);
    emit_query_space(s, 1, 4, QUERY_LOCAL);
    emit_release_dependents(when(s, 1));
    emit_spill(s, 2, -8);
    emit_restore_predicates(s, 2, 5);
    emit_shuffle(s, 2, 3, 4);
    emit_timer(s, 2, SR_TIMER_HIGH);
    emit_store(s, 4, 8, 2, 8, ORDER_STRONG_SYSTEM);
    expect_text(90, (const char *[]){
                        "@!P1 MOV R2, c[0x0][0x210]",
                        "SEL R3, R4, 0x7, P2",
                        "IADD3 R4, P1, R6, UR8, RZ",
                        "IADD3.X R5, R7, UR9, RZ, P1, !PT",
                        "UIADD3 UR61, UR61, 0x1, URZ",
                        "IMAD.WIDE.U32 R8, R2, R3, c[0x0][0x218]",
                        "LOP3.LUT P0, RZ, R2, 0xf, R3, 0xc0, P1",
                        "SHF.R.U64 R2, R4, 0x1b, R5",
                        "ISETP.LT.OR P1, PT, R2, RZ, P3",
                        "PLOP3.LUT P2, PT, PT, PT, !UP3, 0x80, 0x0",
                        "S2R R2, SR_LTMASK",
                        "VOTE.ANY R3, P1, !P2",
                        "MATCH.ALL PT, R2, R3",
                        "REDUX.OR UR62, R2",
                        "POPC R2, UR62",
                        "LDG.E.64.STRONG.GPU R2, [R4+-0x8]",
                        "REDG.E.OR.STRONG.GPU [R4+0x4], R2",
                        "ATOMG.E.CAS.64.STRONG.GPU PT, R2, [R4], RZ, R6",
                        "QSPC.E.L P1, RZ, [R4]",
                        "@P1 PREEXIT",
                        "STL.64 [R1+-0x8], R2",
                        "R2P PR, R2, 0x5",
                        "SHFL.IDX PT, R2, R3, R4, 0x1f",
                        "CS2R.32 R2, SR_GLOBALTIMERHI",
                        "STG.E.64.STRONG.SYS [R4+0x8], R2",
                        NULL,
                    });
}

static void branch_back(unsigned architecture)
{
    struct stream *s = start(architecture);
    label top = program_label(&program);
    schedule_label(s, top);
    emit_move(s, 2, REG(3));
    emit_jump_if_any(s, NOT | 1, top);
}

static void test_a_branch_keeps_the_warp_together(void **state)
{
    branch_back(90);
    expect_text(90, (const char *[]){"MOV R2, R3", "@!P1 BRA.U.ANY 0x0", NULL});
    branch_back(80);
    expect_text(80, (const char *[]){"MOV R2, R3", "VOTE.ANY P6, !P1", "@P6 BRA 0x0", NULL});
}

static void test_results_are_waited_for(void **state)
{
    struct stream *s = start(90);
    emit_move(s, 4, IMM(0));
    emit_load(s, 2, 4, 0, 4, ORDER_WEAK);
    emit_move(s, 8, IMM(0));
    emit_compare(s, 0, 2, IS_EQUAL, REG(RZ), AND, PT);
    emit_store(when(s, 0), 6, 0, 2, 4, ORDER_WEAK);
    emit_move(s, 6, IMM(0));
    struct vector code = finish();
    const struct sass *at = VECTOR_ITEMS(&code, struct sass);

    assert_true(sass_get(at[0], F_STALL) >= ALU_LATENCY);
    assert_int_equal(sass_get(at[1], F_WRITE_BARRIER), 5);
    assert_int_equal(sass_get(at[2], F_WAIT_MASK), 0);
    assert_int_equal(sass_get(at[3], F_WAIT_MASK), 1 << 5);
    assert_true(sass_get(at[3], F_STALL) >= PREDICATE_LATENCY);
    /* The store may not have read its address yet. */
    assert_int_equal(sass_get(at[4], F_READ_BARRIER), 5);
    assert_int_equal(sass_get(at[5], F_WAIT_MASK), 1 << 5);
    vector_free(&code);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_instruction_reads_back_as_meant),
        cmocka_unit_test(test_a_branch_keeps_the_warp_together),
        cmocka_unit_test(test_results_are_waited_for),
    };
    return nvdisasm_available() ? cmocka_run_group_tests(tests, NULL, NULL) : TEST_SKIPPED;
}
