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
