libspringclean_a_SOURCES += \
    src/control/last_pass.c src/control/last_pass.h \
    src/control/lease.c src/control/lease.h \
    src/control/pause.c src/control/pause.h \
    src/control/peers.c src/control/peers.h \
    src/control/record.c src/control/record.h
