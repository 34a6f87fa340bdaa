#include "cpu/probes/ledger.h"

struct ledger ledger_new(void)
{
    return (struct ledger){.accounts.leaf_bytes = sizeof(struct cpu_account_record),
                           .lines.leaf_bytes = CPU_GROUP_WORDS * sizeof(uint64_t)};
}

void ledger_free(struct ledger *ledger)
{
    sparse_clear(&ledger->accounts);
    sparse_clear(&ledger->lines);
}

struct cpu_account_record *ledger_account(struct ledger *ledger, uint32_t account)
{
    struct cpu_account_record *record = sparse_leaf(&ledger->accounts, account);
    record->account = account;
    return record;
}

void ledger_add_bytes(struct ledger *ledger, uint32_t account, uint64_t address, uint64_t size)
{
    for (uint64_t line = address >> measure.line_shift; line <= (address + size - 1) >> measure.line_shift; line++)
        ledger_add_line(ledger, account, line);
}

static void write_leaves(const struct sparse *sparse, struct output *output, uint32_t type, bool with_keys)
{
    output_open(output, type);
    for (const struct sparse_slot *slot = sparse->slots; slot < sparse->slots + sparse->capacity; slot++) {
        if (!slot->leaf)
            continue;
        if (with_keys)
            output_add(output, &slot->key, sizeof slot->key);
        output_add(output, slot->leaf, sparse->leaf_bytes);
    }
    output_close(output);
}

void ledger_write(const struct ledger *ledger, struct output *output)
{
    write_leaves(&ledger->accounts, output, CPU_RECORD_ACCOUNTS, false);
    write_leaves(&ledger->lines, output, CPU_RECORD_LINES, true);
}
