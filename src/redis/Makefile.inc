libspringclean_a_SOURCES += \
	src/redis/commands.c \
	src/redis/commands.h \
	src/redis/credentials.c \
	src/redis/credentials.h \
	src/redis/cursor.c \
	src/redis/cursor.h \
	src/redis/dial.c \
	src/redis/dial.h \
	src/redis/discovery.c \
	src/redis/discovery.h \
	src/redis/info.c \
	src/redis/info.h \
	src/redis/link.c \
	src/redis/link.h \
	src/redis/monitor.c \
	src/redis/monitor.h \
	src/redis/node.c \
	src/redis/node.h \
	src/redis/pacer.c \
	src/redis/pacer.h \
	src/redis/reply.c \
	src/redis/reply.h \
	src/redis/round.c \
	src/redis/round.h \
	src/redis/slot.c \
	src/redis/slot.h \
	src/redis/store.c \
	src/redis/store.h \
	src/redis/subscription.c \
	src/redis/subscription.h \
	src/redis/tls.c \
	src/redis/tls.h \
	src/redis/topology.c \
	src/redis/topology.h \
	src/redis/url.c \
	src/redis/url.h \
	src/redis/vitals.c \
	src/redis/vitals.h \
	src/redis/wire.c \
	src/redis/wire.h

unit_tests_SOURCES += \
    tests/unit/redis/test_credentials.c \
    tests/unit/redis/test_info.c \
    tests/unit/redis/test_pacer.c \
    tests/unit/redis/test_reply.c \
    tests/unit/redis/test_slot.c \
    tests/unit/redis/test_tls.c \
    tests/unit/redis/test_topology.c \
    tests/unit/redis/test_url.c \
    tests/unit/redis/test_wire.c
