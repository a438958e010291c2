libspringclean_a_SOURCES += \
    src/clean/audit.c src/clean/audit.h \
    src/clean/audit_entry.c src/clean/audit_entry.h \
    src/clean/audit_outlet.c src/clean/audit_outlet.h
