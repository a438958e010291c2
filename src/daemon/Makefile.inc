libspringclean_a_SOURCES += \
    src/daemon/contact.c src/daemon/contact.h \
    src/daemon/daemon.c src/daemon/daemon.h \
    src/daemon/endpoint.c src/daemon/endpoint.h \
    src/daemon/history.c src/daemon/history.h \
    src/daemon/metrics.c src/daemon/metrics.h \
    src/daemon/schedule.c src/daemon/schedule.h \
    src/daemon/shift.c src/daemon/shift.h \
    src/daemon/telling.c src/daemon/telling.h \
    src/daemon/worker.c src/daemon/worker.h

unit_tests_SOURCES += tests/unit/daemon/test_schedule.c
