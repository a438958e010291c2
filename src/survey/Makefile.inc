libspringclean_a_SOURCES += \
	src/survey/walk.c \
	src/survey/walk.h

libspringclean_a_SOURCES += \
	src/survey/members.c \
	src/survey/members.h
