/* fault.h: our one GError domain. An error's code is the exit status that it leads to. */
#pragma once

#include <glib.h>

#define FAULT fault_quark()
GQuark fault_quark(void);

typedef enum {
    FAULT_USAGE = 64,
    FAULT_HALTED = 65,
    FAULT_UNREACHABLE = 69,
    FAULT_INCOMPLETE = 75,
    FAULT_DENIED = 77,
    FAULT_CONFIG = 78,
} Fault;

/* For a job that went on without the part that failed with `code`. */
static inline Fault fault_of_gap(int code) {
    return code == FAULT_DENIED ? FAULT_DENIED : FAULT_INCOMPLETE;
}
