"""Every addressing form, with the accesses worked out by hand from the processor manuals.

Each case runs twice: with inline probes, which must give the counts and the working set of those accesses, and with the
stream, whose trace must be the accesses themselves. Offsets are from `buf`.
"""

from collections import Counter

import harness
from cpu_support import BUFFER, EXIT_INSTRUCTIONS, CpuCase, needs

DATA = 1 << 20
STACK = "lea rsp, buf + 4096;"


def read(offset, size):
    return [(offset, size, "read")]


def write(offset, size):
    return [(offset, size, "write")]


def modify(offset, size):
    return read(offset, size) + write(offset, size)


def sizes(accesses):
    counts = Counter(str(size) if size in (1, 2, 4, 8, 16, 32, 64) else "other" for size in accesses)
    return {name: counts[name] for name in ("1", "2", "4", "8", "16", "32", "64", "other")}


class InstructionCase(CpuCase):
    def check(self, body, accesses, data="", instructions=None, counted=None, line=64):
        """`counted` lists the (size, kind) of the accesses where a mask splits one into pieces."""
        program = self.assemble(body, data)
        counted = counted or [(size, kind) for _, size, kind in accesses]
        reads = [size for size, kind in counted if kind == "read"]
        writes = [size for size, kind in counted if kind == "write"]
        lines = {byte // line for offset, size, _ in accesses for byte in range(offset, offset + size)}
        expected = {
            "instructions": (instructions or body.count(";") + 1) + EXIT_INSTRUCTIONS,
            "reads": len(reads), "read_bytes": sum(reads), "read_sizes": sizes(reads),
            "writes": len(writes), "write_bytes": sum(writes), "write_sizes": sizes(writes),
            "working_set_bytes": len(lines) * line,
        }
        for options in ([], ["--trace"]):
            self.record(program, options=[*options, "--line-size", line])
            self.assertEqual(self.totals(), expected, options)
        self.assertEqual([(int(row["address"], 16) - BUFFER, int(row["size"]), row["kind"]) for row in self.trace()],
                         accesses)


class Addressing(InstructionCase):
    def test_base_index_scale_and_displacement(self):
        self.check("lea rbx, buf; mov esi, 100; mov al, [rbx]; mov ax, [rbx + 200]; mov eax, [rbx + rsi * 4];"
                   "mov [rbx + rsi * 8 - 96], rax; mov [buf + rsi * 2 + 1000], al",
                   read(0, 1) + read(200, 2) + read(400, 4) + write(704, 8) + write(1200, 1))

    def test_every_register_as_base_and_index(self):
        names = "rax rcx rdx rbx rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15".split()
        body = ";".join(f"mov {name}, {BUFFER // 2 + 256 * i}" for i, name in enumerate(names))
        accesses = []
        for i, base in enumerate(names):
            j = (i + 1) % len(names)
            body += f"; inc byte ptr [{base} + {names[j]}]; cmp {base}, [{base} + {BUFFER // 2 + 64}]"
            accesses += modify(256 * (i + j), 1) + read(256 * i + 64, 8)
        self.check(body, accesses)

    def test_a_load_may_overwrite_its_own_address(self):
        for name in ("rcx", "r10", "r11"):
            self.check(f"lea {name}, first; mov {name}, [{name}]; mov {name}, [{name}]",
                       read(DATA, 8) + read(512, 8), "first: .quad buf + 512")

    def test_rip_relative_and_absolute(self):
        self.check("mov eax, [rip + buf + 64]; add qword ptr [rip + buf + 128], 7; mov r11, [rip + buf + 192];"
                   f"movabs al, [{BUFFER + 256}]; mov [buf + 320], ah; mov ah, [rip + buf + 384]",
                   read(64, 4) + modify(128, 8) + read(192, 8) + read(256, 1) + write(320, 1) + read(384, 1))

    def test_32_bit_addresses_wrap(self):
        self.check(f"mov rbx, {(7 << 32) + BUFFER + 512}; mov ecx, -8; mov eax, [ebx + ecx * 8]", read(448, 4))

    def test_fs_segment(self):
        self.check("mov eax, 158; mov edi, 0x1002; lea rsi, buf + 4096; syscall; mov rax, fs:[40]; mov r10, -32;"
                   "mov fs:[r10 * 4 - 8], eax", read(4136, 8) + write(3960, 4))

    def test_stack_instructions(self):
        self.check(STACK + "push rax; pushw 1; pop ax; push [rsp]; pop [rsp + 200]; pushfq; popfq; pop r10",
                   write(4088, 8) + write(4086, 2) + read(4086, 2) + read(4088, 8) + write(4080, 8) + read(4080, 8)
                   + write(4288, 8) + write(4080, 8) + read(4080, 8) + read(4088, 8))

    def test_a_push_below_a_line_touches_only_that_line(self):
        self.check(STACK + "push rax", write(4088, 8))

    def test_calls_and_frames(self):
        self.check(STACK + "call 1f; call [target]; jmp [done]; 1: enter 128, 0; leave; ret; 2: ret 8; 3: nop",
                   write(4088, 8) + write(4080, 8) + read(4080, 8) + read(4088, 8) + read(DATA, 8) + write(4088, 8)
                   + read(4088, 8) + read(DATA + 8, 8), "target: .quad 2b\ndone: .quad 3b")

    def test_xlat_and_bit_offsets(self):
        self.check("lea rbx, buf + 1024; mov eax, 0x1c8; xlatb; mov r10, 4100; bt [rbx], r10; mov ecx, -1000;"
                   "bts [rbx], ecx; bt rbx, rcx; btr word ptr [rbx], 99",
                   read(1224, 1) + read(1536, 8) + modify(896, 4) + modify(1024, 2))

    def test_read_modify_writes_are_one_of_each(self):
        self.check("lock add [buf], eax; xchg [buf + 64], rbx; lock cmpxchg16b [buf + 128]; not byte ptr [buf + 192]",
                   modify(0, 4) + modify(64, 8) + modify(128, 16) + modify(192, 1))

    def test_a_straddling_access_marks_both_lines(self):
        self.check("lea rbx, buf; mov rax, [rbx + 60]; movups [buf + 250], xmm0; fld tbyte ptr [rbx + 1020]",
                   read(60, 8) + write(250, 16) + read(1020, 10))

    def test_neighbouring_accesses_mark_their_lines_and_no_others(self):
        self.check("lea rbx, buf + 63; mov al, [rbx]; mov al, [rbx + 64]; mov al, [rbx + 1025]; mov al, [rbx + 960];"
                   "mov al, [rbx + 2048]; mov al, [rbx + 2113]; add rbx, 4096; mov al, [rbx]",
                   [(offset, 1, "read") for offset in (63, 127, 1088, 1023, 2111, 2176, 4159)])

    def test_an_access_wider_than_a_line(self):
        self.check("lea rbx, buf + 16; fxsave [rbx]", write(16, 512))
        self.check("lea rbx, buf; movaps xmm0, [rbx]; movups xmm0, [rbx + 103]", read(0, 16) + read(103, 16), line=8)

    def test_hints_are_not_accesses(self):
        self.check("lea rbx, buf; prefetcht0 [rbx]; prefetchw [rbx + 64]; nop dword ptr [rbx + 128]; clflush [rbx];"
                   "lea rax, [rbx + 256]", [])

    def test_a_dead_load_and_a_conditional_move_still_read(self):
        self.check("mov eax, [buf]; xor eax, eax; cmovnz eax, [buf + 64]", read(0, 4) + read(64, 4))

    def test_what_is_not_followed_makes_the_run_incomplete(self):
        self.record(self.assemble(STACK + "mov rbp, rsp; enter 16, 2"))
        self.assertEqual([gap["count"] for gap in self.report("run.mlens")["gaps"]], [1])

    def test_short_branches(self):
        self.check("mov ecx, 3; 1: mov [buf + rcx * 8], ecx; loop 1b; jrcxz 2f; hlt; 2: nop",
                   write(24, 4) + write(16, 4) + write(8, 4), instructions=9)

    def test_the_alignment_check_may_be_on(self):
        self.check(STACK + "push 0x40202; popfq; jmp 1f; 1: call 2f; 2: push 0x202; popfq",
                   write(4088, 8) + read(4088, 8) + write(4088, 8) + write(4080, 8) + read(4080, 8))

    def test_flags_survive_the_probes(self):
        self.check("stc; jmp 1f; 1: mov eax, [buf]; jmp 2f; 2: inc eax; shl eax, 0; jc 3f; hlt; 3: nop", read(0, 4),
                   instructions=8)


class Strings(InstructionCase):
    def test_movs_counts_each_element(self):
        self.check("lea rsi, buf + 56; lea rdi, buf + 512; mov ecx, 3; rep movsq; movsb",
                   [access for i in range(3) for access in read(56 + 8 * i, 8) + write(512 + 8 * i, 8)]
                   + read(80, 1) + write(536, 1))

    def test_backwards_and_empty(self):
        self.check("lea rdi, buf + 128; mov ecx, 2; std; rep stosd; cld; rep stosb", write(128, 4) + write(124, 4))

    def test_scans_stop_where_they_match(self):
        self.check("lea rdi, text; mov al, 'c'; mov ecx, 500; repne scasb; lea rsi, text; lea rdi, other; repe cmpsb",
                   [(DATA + offset, 1, "read") for offset in (0, 1, 2, 0, 1, 64, 65)],
                   'text: .ascii "abcd"\n.balign 64\nother: .ascii "axcd"')


@needs("avx2", "fma")
class Avx2(InstructionCase):
    def test_a_vector_is_one_access(self):
        self.check("vfmadd231pd ymm0, ymm1, [buf + 48]; vbroadcastss ymm2, [buf + 256]; vmovntdq [buf + 512], ymm0",
                   read(48, 32) + read(256, 4) + write(512, 32))

    def test_masked_off_lanes_are_not_touched(self):
        self.check("vmovdqu ymm9, [mask]; vmaskmovps ymm0, ymm9, [buf + 56]; vpmaskmovq [buf + 240], ymm9, ymm0;"
                   "vpxor xmm1, xmm1, xmm1; vmaskmovps ymm0, ymm1, [buf + 1024]; vmaskmovps ymm0, ymm1, [0]",
                   read(DATA, 32) + read(56, 8) + write(240, 8), "mask: .long -1, -1, 0, 0, 0, 0, 0, 0")

    def test_a_mask_with_holes_is_one_access(self):
        self.check("movdqu xmm9, [mask]; lea rdi, buf + 60; maskmovdqu xmm0, xmm9",
                   read(DATA, 16) + write(61, 1) + write(64, 2), "mask: .byte 0, 128, 0, 0, 255, 255\n.zero 10",
                   counted=[(16, "read"), (3, "write")])

    def test_gathers_count_each_active_element(self):
        self.check("vmovdqu ymm12, [index]; vmovdqu ymm2, [mask]; lea r10, buf + 4096;"
                   "vpgatherdd ymm0, [r10 + ymm12 * 4 + 8], ymm2",
                   read(DATA, 32) + read(DATA + 32, 32) + read(4104, 4) + read(3704, 4) + read(4104, 4) + read(8104, 4),
                   "index: .long 0, -100, 500, 0, 7, 7, 7, 1000\nmask: .long -1, -1, 0, -1, 0, 0, 0, -1")

    def test_gathers_with_wide_indices(self):
        self.check("vmovdqu ymm1, [index]; vpcmpeqd xmm2, xmm2, xmm2; vgatherqps xmm0, [ymm1], xmm2",
                   read(DATA, 32) + [(offset, 4, "read") for offset in (0, 300, 62, 900)],
                   "index: .quad buf, buf + 300, buf + 62, buf + 900")


@needs("avx512f", "avx512bw", "avx512vl")
class Avx512(InstructionCase):
    def test_whole_vectors_and_compressed_displacements(self):
        self.check("lea r11, buf; vmovdqu64 zmm20, [r11 + 128]; vaddps zmm0, zmm1, [r11 + 260]{1to16};"
                   "vmovups [rip + buf + 1000], zmm20; kmovw [r11 + 2048], k1",
                   read(128, 64) + read(260, 4) + write(1000, 64) + write(2048, 2))

    def test_opmasks(self):
        self.check("mov rax, 0x7 << 61; kmovq k1, rax; kxorq k2, k2, k2; vmovdqu8 zmm0{k1}{z}, [buf + 10];"
                   "vmovdqu8 [buf + 512]{k2}, zmm0; vmovdqu8 ymm0{k1}, [0]; mov eax, 6; kmovd k3, eax;"
                   "vpcmpeqd k4{k3}, ymm16, [buf + 1020]; vpmovqd [buf + 2048]{k3}, zmm0",
                   read(71, 3) + read(1024, 8) + write(2052, 8))

    def test_masked_broadcasts_and_scalars(self):
        self.check("mov eax, 0x4000; kmovw k1, eax; vaddps zmm0{k1}, zmm1, [buf]{1to16};"
                   "vbroadcasti32x4 zmm0{k1}, [buf + 128]; vaddss xmm0{k1}, xmm1, [buf + 256];"
                   "vpbroadcastd ymm0{k1}, [buf + 512]", read(0, 4) + read(136, 4))

    def test_a_permute_reads_everything_whatever_its_mask(self):
        self.check("kxorw k1, k1, k1; vpermd zmm0{k1}, zmm1, [buf + 32]", read(32, 64))

    def test_compress_and_expand_use_the_front(self):
        self.check("mov eax, 0xa100; kmovw k1, eax; vpcompressd [buf + 48]{k1}, zmm0; vpexpandd zmm0{k1}, [buf + 256]",
                   write(48, 12) + read(256, 12))

    def test_gathers_and_scatters(self):
        self.check("vmovdqu32 zmm17, [index]; lea rbx, buf; mov eax, 0x8081; kmovw k1, eax; kmovw k2, eax;"
                   "vpgatherdq zmm0{k1}, [rbx + ymm17 * 8 + 64]; vpscatterdd [rbx + zmm17 * 4]{k2}, zmm0",
                   read(DATA, 64) + read(144, 8) + read(704, 8) + write(40, 4) + write(320, 4) + write(640, 4),
                   "index: .long " + ", ".join(str(10 * i) for i in range(1, 17)))


@needs("amx_tile")
class Amx(InstructionCase):
    def test_a_tile_is_an_access_for_each_row(self):
        ask_for_tiles = "mov eax, 158; mov edi, 0x1023; mov esi, 18; syscall;"
        self.check(ask_for_tiles + "ldtilecfg [shapes]; lea rbx, buf; mov r10d, 100; tileloadd tmm1, [rbx + r10 * 2 + 8];"
                   "tilestored [rbx + r10 + 4096], tmm0; tilerelease",
                   read(DATA, 64) + read(8, 24) + read(208, 24) + read(408, 24) + write(4096, 64) + write(4196, 64),
                   "shapes: .byte 1\n.zero 15\n.short 64, 24\n.zero 28\n.byte 2, 3\n.zero 14")


if __name__ == "__main__":
    harness.main()
