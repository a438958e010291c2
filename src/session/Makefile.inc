libspringclean_a_SOURCES += \
	src/session/encoding.c \
	src/session/encoding.h \
	src/session/hash.c \
	src/session/hash.h \
	src/session/layout.c \
	src/session/layout.h \
	src/session/member.c \
	src/session/member.h \
	src/session/redact.c \
	src/session/redact.h \
	src/session/tally.c \
	src/session/tally.h \
	src/session/verdict.c \
	src/session/verdict.h

unit_tests_SOURCES += \
    tests/unit/session/test_encoding.c \
    tests/unit/session/test_layout.c \
    tests/unit/session/test_member.c \
    tests/unit/session/test_redact.c \
    tests/unit/session/test_verdict.c
