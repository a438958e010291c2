libspringclean_a_SOURCES += \
    src/clean/audit.c src/clean/audit.h \
    src/clean/audit_entry.c src/clean/audit_entry.h \
    src/clean/audit_outlet.c src/clean/audit_outlet.h \
    src/clean/cleaner.c src/clean/cleaner.h \
    src/clean/ledger.c src/clean/ledger.h \
    src/clean/options.h \
    src/clean/outcome.h \
    src/clean/pass.c src/clean/pass.h \
    src/clean/setup.h \
    src/clean/tally_json.c src/clean/tally_json.h

libspringclean_a_SOURCES += \
    src/clean/sweep/collections.c src/clean/sweep/collections.h \
    src/clean/sweep/harvest.c src/clean/sweep/harvest.h \
    src/clean/sweep/strays.c src/clean/sweep/strays.h \
    src/clean/sweep/sweep.c src/clean/sweep/sweep.h

libspringclean_a_SOURCES += \
    src/clean/watch/buckets.c src/clean/watch/buckets.h \
    src/clean/watch/canary.c src/clean/watch/canary.h \
    src/clean/watch/leads.c src/clean/watch/leads.h \
    src/clean/watch/trace.c src/clean/watch/trace.h \
    src/clean/watch/watcher.c src/clean/watch/watcher.h

libspringclean_a_SOURCES += \
    src/clean/reap/custom_ids.c \
    src/clean/reap/fence.c src/clean/reap/fence.h \
    src/clean/reap/hashes.c \
    src/clean/reap/identity.c src/clean/reap/identity.h \
    src/clean/reap/procedures.h \
    src/clean/reap/reaper.c src/clean/reap/reaper.h \
    src/clean/reap/references.c \
    src/clean/reap/rule_keys.c \
    src/clean/reap/view.c src/clean/reap/view.h

libspringclean_a_SOURCES += \
    src/clean/write/budget.c src/clean/write/budget.h \
    src/clean/write/dispatch.c src/clean/write/dispatch.h \
    src/clean/write/put_back.c src/clean/write/put_back.h \
    src/clean/write/receipts.c src/clean/write/receipts.h \
    src/clean/write/scratch.c src/clean/write/scratch.h \
    src/clean/write/writer.c src/clean/write/writer.h \
    src/clean/write/writes.c src/clean/write/writes.h

libspringclean_a_SOURCES += \
    src/clean/shared/batch.c src/clean/shared/batch.h \
    src/clean/shared/hunch.c src/clean/shared/hunch.h \
    src/clean/shared/look.c src/clean/shared/look.h \
    src/clean/shared/owners.c src/clean/shared/owners.h \
    src/clean/shared/site.c src/clean/shared/site.h \
    src/clean/shared/suspect.c src/clean/shared/suspect.h \
    src/clean/shared/trial.c src/clean/shared/trial.h \
    src/clean/shared/ttl_rule.c src/clean/shared/ttl_rule.h

unit_tests_SOURCES += tests/unit/clean/test_batch.c
