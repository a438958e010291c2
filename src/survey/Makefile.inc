libspringclean_a_SOURCES += \
	src/survey/walk.c \
	src/survey/walk.h
