/* exam.h: one check at work on one node, or on the whole store. For the check_*.c files. */
#pragma once

#include "inspect/checks.h"

typedef struct {
    const char *check;
    const Evidence *evidence;
    const NodeFacts *node; /* NULL for a check of the whole store. */
    GPtrArray *findings;
    bool has_found;
    GPtrArray *texts; /* Owns what the functions below return. */
} Exam;

void exam_find(Exam *exam, FindingStatus status, const char *remedy, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
/* Finds all well, unless something else has been found. */
void exam_pass(Exam *exam, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Finds that the node does not tell `what`, unless something else has been found. */
void exam_cannot_see(Exam *exam, const char *what, const char *needed_command);

/* A number from the node's INFO, or -1. */
gint64 exam_number(const Exam *exam, const char *field);
/* Each returns true, and finds `unknown`, if the node did not tell. */
bool exam_lacks_field(Exam *exam, const char *field);
bool exam_lacks_setting(Exam *exam, const char *name);

const char *exam_text(Exam *exam, const char *format, ...) G_GNUC_PRINTF(2, 3);
const char *exam_escaped(Exam *exam, const char *text);
const char *exam_count(Exam *exam, guint64 count);
const char *exam_size(Exam *exam, gint64 bytes);
const char *exam_duration(Exam *exam, gint64 microseconds);
/* "a, b" for "a" and "b", and "b" alone if `list` is NULL. */
const char *exam_listed(Exam *exam, const char *list, const char *item);

/* check_events.c */
void check_keyspace_events(Exam *exam);
void check_listeners(Exam *exam);
void check_access(Exam *exam);
/* check_sessions.c */
void check_leaks(Exam *exam);
void check_namespaces(Exam *exam);
void check_unrecognised_members(Exam *exam);
void check_session_share(Exam *exam);
/* check_memory.c */
void check_memory_headroom(Exam *exam);
void check_eviction_policy(Exam *exam);
void check_evictions(Exam *exam);
void check_fragmentation(Exam *exam);
void check_lazyfree(Exam *exam);
void check_expiry_backlog(Exam *exam);
void check_encodings(Exam *exam);
/* check_load.c */
void check_hit_rate(Exam *exam);
void check_slowlog(Exam *exam);
void check_clients(Exam *exam);
void check_buffers(Exam *exam);
void check_persistence(Exam *exam);
