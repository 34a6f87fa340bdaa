#pragma once

#include <sys/types.h>

/* What memlens writes to signal-relay's standard input for each signal that it gets. */
struct relay_request {
    pid_t program;
    pid_t sender; /* 0 for the terminal */
    int signal;
};
