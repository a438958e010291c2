libspringclean_a_SOURCES += \
	src/clean/cleaner.h \
	src/clean/ledger.c \
	src/clean/ledger.h \
	src/clean/options.h \
	src/clean/outcome.h \
	src/clean/pass.c \
	src/clean/pass.h

libspringclean_a_SOURCES += \
    src/clean/audit.c src/clean/audit.h \
    src/clean/audit_entry.c src/clean/audit_entry.h \
    src/clean/audit_outlet.c src/clean/audit_outlet.h
