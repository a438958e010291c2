libspringclean_a_SOURCES += \
    src/control/pause.c src/control/pause.h \
    src/control/record.c src/control/record.h
