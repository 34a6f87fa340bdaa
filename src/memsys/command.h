/* MemSysExplorer's command line: `memlens --profiler NAME --action ACTION ...` in place of `python3 main.py ...`. */
#pragma once

/* Whether the arguments are MemSysExplorer's: they start with an option rather than a verb. */
bool memsys_recognizes(int argc, char **argv);

/* Returns the exit status. */
int memsys_main(int argc, char **argv);
