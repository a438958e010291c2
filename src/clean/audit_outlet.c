#include "clean/audit_outlet.h"

#include "base/bytes.h"
#include "base/fault.h"
#include "base/log.h"

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

#define JOURNAL_SOCKET "/run/systemd/journal/socket"
#define PATIENCE (2 * MILLISECOND)
#define SHORTEST_RETRY (10 * MILLISECOND)
#define LONGEST_RETRY SECOND
#define SLOW_IS_NEWS_AFTER (3 * SECOND)

typedef struct {
    GString *text;
    guint64 writes;
} Parcel;

struct Outlet {
    char *name;
    bool is_journal;
    int fd; /* Ours to close, unless it is stderr. */
    GQueue waiting;
    size_t written; /* Of the oldest parcel. */
    Timer *retry;
    Micros retry_after;
    Micros stalled_at;
    int trouble; /* Why the latest attempt failed, as an errno. */
    bool has_complained;
};

static void parcel_free(void *data) {
    Parcel *parcel = data;
    g_string_free(parcel->text, TRUE);
    g_free(parcel);
}

static void on_alarm(int signal_number G_GNUC_UNUSED) {
}

/* libsystemd has no call that does not wait for the journal, and stderr's flags are shared with
 * other processes. An alarm makes either give up with EINTR. It repeats in case it comes early. */
static void interrupt_every(Micros period) {
    struct timeval every = {0, period};
    setitimer(ITIMER_REAL, &(struct itimerval){every, every}, NULL);
}

static int send_to_journal(const GString *text) {
    /* libsystemd reports success when there is no socket. */
    if (access(JOURNAL_SOCKET, F_OK) != 0)
        return errno;
    g_autoptr(GArray) fields = g_array_new(FALSE, FALSE, sizeof(struct iovec));
    Bytes line;
    for (Bytes rest = bytes_of_string(text); bytes_next_field(&rest, '\n', &line);)
        g_array_append_vals(fields, &(struct iovec){(void *)line.data, line.size}, 1);
    return -sd_journal_sendv(&g_array_index(fields, struct iovec, 0), (int)fields->len);
}

static int write_rest(Outlet *outlet, const GString *text) {
    while (outlet->written < text->len) {
        ssize_t size = write(outlet->fd, text->str + outlet->written, text->len - outlet->written);
        if (size < 0)
            return errno;
        outlet->written += (size_t)size;
    }
    outlet->written = 0;
    return 0;
}

static bool deliver(Outlet *outlet) {
    interrupt_every(PATIENCE);
    for (const Parcel *parcel; (parcel = g_queue_peek_head(&outlet->waiting));) {
        outlet->trouble =
            outlet->is_journal ? send_to_journal(parcel->text) : write_rest(outlet, parcel->text);
        if (outlet->trouble)
            break;
        parcel_free(g_queue_pop_head(&outlet->waiting));
        outlet->retry_after = 0;
    }
    interrupt_every(0);
    return !outlet_is_stalled(outlet);
}

static bool is_only_slow(const Outlet *outlet) {
    return outlet->trouble == EINTR || outlet->trouble == EAGAIN;
}

static const char *trouble_text(const Outlet *outlet) {
    return is_only_slow(outlet) ? "it is not being read" : g_strerror(outlet->trouble);
}

static void attempt(void *data) {
    Outlet *outlet = data;
    if (deliver(outlet)) {
        if (outlet->has_complained)
            log_info("%s takes audit entries again", outlet->name);
        outlet->has_complained = false;
        return;
    }
    if (outlet->retry_after == 0)
        outlet->stalled_at = clock_now();
    outlet->retry_after = clock_back_off(outlet->retry_after, SHORTEST_RETRY, LONGEST_RETRY);
    timer_start(outlet->retry, outlet->retry_after);
    bool is_news = !is_only_slow(outlet) || clock_now() - outlet->stalled_at > SLOW_IS_NEWS_AFTER;
    /* A complaint about stderr would be stuck in it. */
    if (is_news && !outlet->has_complained && outlet->fd != STDERR_FILENO) {
        log_warning("cannot write audit entries to %s: %s; cleaning waits until they are written",
                    outlet->name, trouble_text(outlet));
        outlet->has_complained = true;
    }
}

void outlet_send(Outlet *outlet, GString *text, guint64 writes) {
    g_queue_push_tail(&outlet->waiting, g_memdup2(&(Parcel){text, writes}, sizeof(Parcel)));
    if (outlet->waiting.length == 1)
        attempt(outlet);
}

bool outlet_is_stalled(const Outlet *outlet) {
    return outlet->waiting.length > 0;
}

bool outlet_drain(Outlet *outlet, Micros deadline) {
    while (!deliver(outlet) && clock_now() < deadline)
        g_usleep(SHORTEST_RETRY);
    if (!outlet_is_stalled(outlet))
        return true;
    guint64 writes = 0;
    for (const GList *item = outlet->waiting.head; item; item = item->next)
        writes += ((const Parcel *)item->data)->writes;
    interrupt_every(PATIENCE);
    log_error("%u audit entries, for %" G_GUINT64_FORMAT " writes, could not be written to %s: %s",
              outlet->waiting.length, writes, outlet->name, trouble_text(outlet));
    interrupt_every(0);
    g_queue_clear_full(&outlet->waiting, parcel_free);
    return false;
}

static void close_file(Outlet *outlet) {
    if (outlet->fd <= STDERR_FILENO)
        return;
    /* Half a line, which a full disk leaves, would spoil the line after it too. */
    off_t end = lseek(outlet->fd, 0, SEEK_CUR);
    if (outlet->written > 0 && ftruncate(outlet->fd, end - (off_t)outlet->written) != 0)
        log_warning("%s ends in the middle of a line", outlet->name);
    outlet->written = 0;
    close(outlet->fd);
}

bool outlet_open_file(Outlet *outlet, const char *path, GError **error) {
    g_autofree char *name = bytes_escape(bytes_of(path));
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0640);
    if (fd < 0) {
        g_set_error(error, FAULT, FAULT_CONFIG, "cannot open audit.file %s: %s", name,
                    g_strerror(errno));
        return false;
    }
    close_file(outlet);
    outlet->fd = fd;
    g_free(outlet->name);
    outlet->name = g_steal_pointer(&name);
    timer_start(outlet->retry, 0);
    return true;
}

static void outlet_free(void *data) {
    Outlet *outlet = data;
    close_file(outlet);
    g_queue_clear_full(&outlet->waiting, parcel_free);
    g_free(outlet->name);
    g_free(outlet);
}

static Outlet *outlet_new(Task *parent, const char *name, int fd) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    /* A limit on the size of files is a full disk like any other. */
    (void)signal(SIGXFSZ, SIG_IGN);
    Outlet *outlet = g_new(Outlet, 1);
    *outlet = (Outlet){.name = g_strdup(name), .fd = fd};
    outlet->retry = timer_new(task_new(parent, outlet, outlet_free), attempt, outlet);
    return outlet;
}

Outlet *outlet_new_journal(Task *parent) {
    const struct sockaddr_un address = {AF_UNIX, JOURNAL_SOCKET};
    int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return NULL;
    bool is_there = connect(probe, (const struct sockaddr *)&address, sizeof address) == 0;
    close(probe);
    if (!is_there)
        return NULL;
    Outlet *outlet = outlet_new(parent, "the journal", -1);
    outlet->is_journal = true;
    return outlet;
}

Outlet *outlet_new_stderr(Task *parent) {
    return outlet_new(parent, "stderr", STDERR_FILENO);
}

Outlet *outlet_new_file(Task *parent) {
    return outlet_new(parent, "audit.file", -1);
}
