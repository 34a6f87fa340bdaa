#pragma once

#include "cpu/translate/builder.h"

/* Emits the translation of the builder's instructions, `size` bytes of source, with the probes' code between them. */
void rewrite_block(struct builder *builder, struct block *block, size_t size);
