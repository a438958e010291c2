libspringclean_a_SOURCES += \
	src/inspect/check_events.c \
	src/inspect/check_load.c \
	src/inspect/check_memory.c \
	src/inspect/check_sessions.c \
	src/inspect/checks.c \
	src/inspect/checks.h \
	src/inspect/cookie.c \
	src/inspect/cookie.h \
	src/inspect/evidence.c \
	src/inspect/evidence.h \
	src/inspect/exam.c \
	src/inspect/exam.h \
	src/inspect/explain.c \
	src/inspect/explain.h \
	src/inspect/fix.c \
	src/inspect/fix.h \
	src/inspect/permissions.c \
	src/inspect/permissions.h \
	src/inspect/probe.h \
	src/inspect/probe_keys.c \
	src/inspect/probe_nodes.c \
	src/inspect/report.c \
	src/inspect/report.h \
	src/inspect/report_advice.c \
	src/inspect/report_advice.h \
	src/inspect/report_compare.c \
	src/inspect/report_compare.h \
	src/inspect/report_encodings.c \
	src/inspect/report_encodings.h \
	src/inspect/report_expiry.c \
	src/inspect/report_expiry.h \
	src/inspect/report_hot.c \
	src/inspect/report_hot.h \
	src/inspect/report_json.h \
	src/inspect/report_key.c \
	src/inspect/report_key.h \
	src/inspect/report_probe.c \
	src/inspect/report_probe.h \
	src/inspect/report_ranking.c \
	src/inspect/report_ranking.h \
	src/inspect/report_shape.c \
	src/inspect/report_shape.h \
	src/inspect/report_trace.c \
	src/inspect/report_trace.h \
	src/inspect/report_tree.c \
	src/inspect/report_tree.h

unit_tests_SOURCES += \
	tests/unit/inspect/test_cookie.c \
	tests/unit/inspect/test_report_trace.c \
	tests/unit/inspect/test_report_tree.c
