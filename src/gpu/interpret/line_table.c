/*
 * libdw cannot do this job. Every function of a cubin starts at address 0, so only the relocations tell sequences
 * apart, and an inlined call names its call site by row number within its own sequence, which libdw does not keep.
 * Starting at the relocation also skips the thousands of other functions in a library's cubin.
 */
#include "gpu/interpret/line_table.h"

#include <dwarf.h>
#include <string.h>

enum {
    SET_ADDRESS_PREFIX_BYTES = 3, /* 0, the length, DW_LNE_set_address */
    NVIDIA_INLINED_CALL = 0x90,
    NEWEST_VERSION = 4,
    LARGEST_OPCODE = 255,
    LEB_BITS = 7,
    LEB_MORE = 0x80,
    LEB_SIGN = 0x40,
};

/* Reading past the end gives zeros and sets `failed`. */
struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

struct unit {
    uint8_t instruction_bytes, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts;
    GPtrArray *files;
};

struct machine {
    const struct unit *unit;
    GPtrArray *rows;
    guint first_row;
    uint64_t offset, file, line, caller_row;
    bool ended;
};

static const uint8_t *take(struct cursor *in, uint64_t bytes)
{
    if (in->failed || bytes > (size_t)(in->end - in->at)) {
        in->failed = true;
        return NULL;
    }
    in->at += bytes;
    return in->at - bytes;
}

static uint64_t take_fixed(struct cursor *in, size_t bytes)
{
    uint64_t value = 0;
    const uint8_t *at = take(in, bytes);
    if (at)
        memcpy(&value, at, bytes);
    return value;
}

static uint64_t take_leb(struct cursor *in, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += LEB_BITS) {
        uint64_t byte = take_fixed(in, 1);
        value |= (byte & (LEB_MORE - 1)) << shift;
        if (!(byte & LEB_MORE))
            return is_signed && (byte & LEB_SIGN) && shift + LEB_BITS < 64 ? value | ~0ULL << (shift + LEB_BITS)
                                                                           : value;
    }
    in->failed = true;
    return 0;
}

/* NULL for the empty text that ends a list. */
static const char *take_text(struct cursor *in)
{
    const char *text = (const char *)take(in, strnlen((const char *)in->at, (size_t)(in->end - in->at)) + 1);
    return text && *text ? text : NULL;
}

static void read_files(struct cursor *in, struct unit *unit)
{
    g_autoptr(GPtrArray) folders = g_ptr_array_new();
    for (const char *folder; (folder = take_text(in));)
        g_ptr_array_add(folders, (char *)folder);
    for (const char *name; (name = take_text(in));) {
        uint64_t folder = take_leb(in, false);
        take_leb(in, false); /* time */
        take_leb(in, false); /* size */
        bool in_folder = folder >= 1 && folder <= folders->len && !g_path_is_absolute(name);
        g_autofree char *path = in_folder ? g_build_filename(folders->pdata[folder - 1], name, NULL) : g_strdup(name);
        g_ptr_array_add(unit->files, (char *)g_intern_string(path));
    }
}

static bool read_header(struct cursor *in, struct unit *unit)
{
    uint64_t version = take_fixed(in, sizeof(uint16_t));
    take_fixed(in, sizeof(uint32_t)); /* the header's length */
    unit->instruction_bytes = (uint8_t)take_fixed(in, 1);
    take(in, version >= 4 ? 2 : 1); /* operations for each instruction, and is_stmt */
    unit->line_base = (int8_t)take_fixed(in, 1);
    unit->line_range = (uint8_t)take_fixed(in, 1);
    unit->opcode_base = (uint8_t)take_fixed(in, 1);
    unit->operand_counts = take(in, unit->opcode_base - 1U);
    read_files(in, unit);
    return !in->failed && version <= NEWEST_VERSION && unit->line_range;
}

static void add_row(struct machine *machine)
{
    const GPtrArray *files = machine->unit->files;
    struct line_row *row = g_new0(struct line_row, 1);
    row->offset = machine->offset;
    row->place.file = machine->file >= 1 && machine->file <= files->len ? files->pdata[machine->file - 1] : NULL;
    row->place.line = machine->line <= G_MAXINT ? (int)machine->line : 0;
    if (machine->caller_row >= 1 && machine->caller_row <= machine->rows->len - machine->first_row) {
        const struct line_row *caller = machine->rows->pdata[machine->first_row + machine->caller_row - 1];
        row->place.caller = caller->place.file ? &caller->place : NULL;
    }
    g_ptr_array_add(machine->rows, row);
}

static void run_extended(struct machine *machine, struct cursor *in)
{
    uint64_t length = take_leb(in, false);
    const uint8_t *start = take(in, length);
    if (!start)
        return;
    struct cursor operands = {start, start + length, false};
    uint64_t opcode = take_fixed(&operands, 1);
    if (opcode == DW_LNE_end_sequence)
        machine->ended = true;
    else if (opcode == NVIDIA_INLINED_CALL)
        machine->caller_row = take_leb(&operands, false);
}

static void run_instruction(struct machine *machine, struct cursor *in)
{
    const struct unit *unit = machine->unit;
    unsigned opcode = (unsigned)take_fixed(in, 1);
    if (opcode == 0) {
        run_extended(machine, in);
    } else if (opcode >= unit->opcode_base) {
        unsigned special = opcode - unit->opcode_base;
        machine->offset += (uint64_t)special / unit->line_range * unit->instruction_bytes;
        machine->line += (uint64_t)(unit->line_base + (int)(special % unit->line_range));
        add_row(machine);
    } else if (opcode == DW_LNS_copy) {
        add_row(machine);
    } else if (opcode == DW_LNS_advance_pc) {
        machine->offset += take_leb(in, false) * unit->instruction_bytes;
    } else if (opcode == DW_LNS_advance_line) {
        machine->line += take_leb(in, true);
    } else if (opcode == DW_LNS_set_file) {
        machine->file = take_leb(in, false);
    } else if (opcode == DW_LNS_const_add_pc) {
        machine->offset += (uint64_t)(LARGEST_OPCODE - unit->opcode_base) / unit->line_range * unit->instruction_bytes;
    } else if (opcode == DW_LNS_fixed_advance_pc) {
        machine->offset += take_fixed(in, sizeof(uint16_t));
    } else {
        for (unsigned i = 0; i < unit->operand_counts[opcode - 1]; i++)
            take_leb(in, false);
    }
}

bool line_table_read(const uint8_t *section, size_t section_bytes, size_t address_at, uint64_t base, GPtrArray *rows)
{
    struct cursor units = {section, section + section_bytes, false};
    const uint8_t *start;
    do
        start = take(&units, take_fixed(&units, sizeof(uint32_t)));
    while (start && (size_t)(units.at - section) <= address_at);
    if (!start || address_at < (size_t)(start - section) + SET_ADDRESS_PREFIX_BYTES)
        return false;

    g_autoptr(GPtrArray) files = g_ptr_array_new();
    struct unit unit = {.files = files};
    struct cursor in = {start, units.at, false};
    if (!read_header(&in, &unit))
        return false;
    in.at = section + address_at - SET_ADDRESS_PREFIX_BYTES;
    struct machine machine = {
        .unit = &unit, .rows = rows, .first_row = rows->len, .offset = base, .file = 1, .line = 1};
    while (!machine.ended && !in.failed)
        run_instruction(&machine, &in);
    return !in.failed;
}
