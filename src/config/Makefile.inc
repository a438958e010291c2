libspringclean_a_SOURCES += \
	src/config/acl.c \
	src/config/acl.h \
	src/config/config.c \
	src/config/config.h \
	src/config/document.c \
	src/config/document.h \
	src/config/settings.c \
	src/config/settings.h \
	src/config/suggest.c \
	src/config/suggest.h
