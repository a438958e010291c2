#include "inspect/exam.h"

#include "base/units.h"

static void add_finding(Exam *exam, FindingStatus status, const char *remedy, char *message) {
    Finding *finding = g_new(Finding, 1);
    *finding = (Finding){exam->check, status, exam->node ? exam->node->name : NULL, message,
                         g_strdup(remedy)};
    g_ptr_array_add(exam->findings, finding);
    exam->has_found = true;
}

void exam_find(Exam *exam, FindingStatus status, const char *remedy, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    add_finding(exam, status, remedy, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void exam_pass(Exam *exam, const char *format, ...) {
    if (exam->has_found)
        return;
    va_list arguments;
    va_start(arguments, format);
    add_finding(exam, FINDING_OK, "", g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void exam_cannot_see(Exam *exam, const char *what, const char *needed_command) {
    if (!exam->has_found)
        exam_find(
            exam, FINDING_UNKNOWN,
            exam_text(exam,
                      "Run doctor as a user who may run %s, or look in the service's console.",
                      needed_command),
            "The server does not tell %s.", what);
}

gint64 exam_number(const Exam *exam, const char *field) {
    return info_number(exam->node->info, field, -1);
}

bool exam_lacks_field(Exam *exam, const char *field) {
    if (info_text(exam->node->info, field))
        return false;
    exam_find(exam, FINDING_UNKNOWN, "Look in the service's console.",
              "The server's INFO has no %s.", field);
    return true;
}

bool exam_lacks_setting(Exam *exam, const char *name) {
    if (info_text(exam->node->settings, name))
        return false;
    exam_cannot_see(exam, name, "CONFIG GET");
    return true;
}

static const char *keep(Exam *exam, char *text) {
    g_ptr_array_add(exam->texts, text);
    return text;
}

const char *exam_text(Exam *exam, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = keep(exam, g_strdup_vprintf(format, arguments));
    va_end(arguments);
    return text;
}

const char *exam_escaped(Exam *exam, const char *text) {
    return keep(exam, bytes_escape(bytes_of(text)));
}

const char *exam_count(Exam *exam, guint64 count) {
    return keep(exam, count_format(count));
}

const char *exam_size(Exam *exam, gint64 bytes) {
    return keep(exam, size_format((guint64)MAX(bytes, 0)));
}

const char *exam_duration(Exam *exam, gint64 microseconds) {
    return keep(exam, duration_format_roughly(MAX(microseconds, 0)));
}

const char *exam_listed(Exam *exam, const char *list, const char *item) {
    return list ? exam_text(exam, "%s, %s", list, item) : item;
}
