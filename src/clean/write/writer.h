/* writer.h: the one gate for every write to a user's key. It enforces the dry run, stopping, halts
 * and the event budget, takes the last look, and accounts for each write. */
#pragma once

#include "clean/shared/trial.h"
#include "clean/write/scratch.h"

typedef struct Writer Writer;

/* `idle` runs whenever the last write under way has ended. */
Writer *writer_new(Task *parent, Site *site, Recorder recorder, Callback idle, void *data);
Scratch *writer_scratch(Writer *writer);
/* Forgets which commands the server has refused: it may have been given new permissions. */
void writer_begin_pass(Writer *writer);

/* Why a second look should wait, in a word or two, or NULL. */
const char *writer_objection(const Writer *writer, Trigger trigger);
/* Before a second look: postpones the suspects whose nodes should not be written to now. */
void writer_postpone(const Writer *writer, Trial *trial);
/* Carries out the verdicts of the pending suspects, leaves none pending, and calls `next`. */
void writer_write(Writer *writer, Trial *trial, TrialStep next);

bool writer_is_idle(const Writer *writer);
/* Records the writes that are still unanswered as unconfirmed. Cancel their trials afterwards. */
void writer_abandon(Writer *writer);
