libspringclean_a_SOURCES += \
    src/clean/batch.c src/clean/batch.h \
    src/clean/buckets.c src/clean/buckets.h \
    src/clean/budget.c src/clean/budget.h \
    src/clean/canary.c src/clean/canary.h \
    src/clean/cleaner.c src/clean/cleaner.h \
    src/clean/collections.c src/clean/collections.h \
    src/clean/fence.c src/clean/fence.h \
    src/clean/harvest.c src/clean/harvest.h \
    src/clean/hunch.c src/clean/hunch.h \
    src/clean/leads.c src/clean/leads.h \
    src/clean/ledger.c src/clean/ledger.h \
    src/clean/look.c src/clean/look.h \
    src/clean/options.h \
    src/clean/outcome.h \
    src/clean/owners.c src/clean/owners.h \
    src/clean/pass.c src/clean/pass.h \
    src/clean/reaper.c src/clean/reaper.h \
    src/clean/receipts.c src/clean/receipts.h \
    src/clean/references.c src/clean/references.h \
    src/clean/scratch.c src/clean/scratch.h \
    src/clean/site.c src/clean/site.h \
    src/clean/strays.c src/clean/strays.h \
    src/clean/sweep.c src/clean/sweep.h \
    src/clean/trial.c src/clean/trial.h \
    src/clean/ttls.c src/clean/ttls.h \
    src/clean/view.c src/clean/view.h \
    src/clean/watcher.c src/clean/watcher.h \
    src/clean/writer.c src/clean/writer.h \
    src/clean/writes.c src/clean/writes.h

libspringclean_a_SOURCES += \
    src/clean/audit.c src/clean/audit.h \
    src/clean/audit_entry.c src/clean/audit_entry.h \
    src/clean/audit_outlet.c src/clean/audit_outlet.h
libspringclean_a_SOURCES += src/clean/tally_json.c src/clean/tally_json.h

unit_tests_SOURCES += tests/unit/clean/test_batch.c
