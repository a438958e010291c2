#include "clean/audit_outlet.h"

#include "base/bytes.h"
#include "base/fault.h"
#include "base/impatience.h"
#include "base/log.h"

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <aio.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

#define JOURNAL_SOCKET "/run/systemd/journal/socket"
#define FILE_PATIENCE_NS (100L * 1000 * 1000)
#define SHORTEST_RETRY (10 * MILLISECOND)
#define LONGEST_RETRY SECOND
#define SLOW_IS_NEWS_AFTER (3 * SECOND)

typedef struct {
    GString *text;
    guint64 writes;
} Parcel;

/* Carries on with the oldest parcel. Returns 0 once all of it is out, or else an errno. */
typedef int (*Put)(Outlet *outlet, const GString *text);

struct Outlet {
    char *name;
    Put put;
    GQueue waiting;
    size_t written; /* Of the oldest parcel. */
    Timer *retry;
    Micros retry_after;
    Micros stalled_at;
    int trouble; /* Why the latest attempt failed, as an errno. */
    bool has_complained;

    /* Of a file. */
    int fd;
    int next_fd; /* Takes its place once no write is under way. -1 for none. */
    struct aiocb request;
    bool is_writing;
};

static void parcel_free(void *data) {
    Parcel *parcel = data;
    g_string_free(parcel->text, TRUE);
    g_free(parcel);
}

static int put_in_journal(Outlet *outlet G_GNUC_UNUSED, const GString *text) {
    /* libsystemd reports success when there is no socket. */
    if (access(JOURNAL_SOCKET, F_OK) != 0)
        return errno;
    g_autoptr(GArray) fields = g_array_new(FALSE, FALSE, sizeof(struct iovec));
    Bytes line;
    for (Bytes rest = bytes_of_string(text); bytes_next_field(&rest, '\n', &line);)
        g_array_append_vals(fields, &(struct iovec){(void *)line.data, line.size}, 1);
    impatience_begin();
    int trouble = -sd_journal_sendv(&g_array_index(fields, struct iovec, 0), (int)fields->len);
    impatience_end();
    return trouble;
}

static int put_on_stderr(Outlet *outlet, const GString *text) {
    if (outlet->written == 0)
        log_verbatim(text->str);
    outlet->written = text->len;
    return log_flush();
}

static void close_file(Outlet *outlet) {
    if (outlet->fd < 0)
        return;
    /* Half a line, which a full disk leaves, would spoil the line after it too. */
    if (outlet->written > 0 &&
        ftruncate(outlet->fd, lseek(outlet->fd, 0, SEEK_END) - (off_t)outlet->written) != 0)
        log_warning("%s ends in the middle of a line", outlet->name);
    outlet->written = 0;
    close(outlet->fd);
}

static void switch_files(Outlet *outlet) {
    if (outlet->next_fd < 0 || outlet->is_writing)
        return;
    close_file(outlet);
    outlet->fd = outlet->next_fd;
    outlet->next_fd = -1;
}

/* Neither O_NONBLOCK nor a signal ends a write to a mount that hangs, and each of these comes just
 * before the last look at what was removed. So the C library makes it in the background. */
static int put_in_file(Outlet *outlet, const GString *text) {
    while (outlet->written < text->len) {
        if (!outlet->is_writing) {
            switch_files(outlet);
            outlet->request = (struct aiocb){.aio_fildes = outlet->fd,
                                             .aio_buf = text->str + outlet->written,
                                             .aio_nbytes = text->len - outlet->written,
                                             .aio_sigevent.sigev_notify = SIGEV_NONE};
            if (aio_write(&outlet->request) != 0)
                return errno;
            aio_suspend((const struct aiocb *[]){&outlet->request}, 1,
                        &(struct timespec){0, FILE_PATIENCE_NS});
        }
        int trouble = aio_error(&outlet->request);
        outlet->is_writing = trouble == EINPROGRESS;
        if (trouble)
            return trouble;
        outlet->written += (size_t)aio_return(&outlet->request);
    }
    return 0;
}

static bool deliver(Outlet *outlet) {
    for (const Parcel *parcel; (parcel = g_queue_peek_head(&outlet->waiting));) {
        outlet->trouble = outlet->put(outlet, parcel->text);
        if (outlet->trouble)
            break;
        parcel_free(g_queue_pop_head(&outlet->waiting));
        outlet->written = 0;
        outlet->retry_after = 0;
    }
    return !outlet_is_stalled(outlet);
}

static bool is_only_slow(const Outlet *outlet) {
    return outlet->trouble == EINTR || outlet->trouble == EAGAIN || outlet->trouble == EINPROGRESS;
}

static const char *trouble_text(const Outlet *outlet) {
    return is_only_slow(outlet) ? "it is not taking them" : g_strerror(outlet->trouble);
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
    if (is_news && !outlet->has_complained) {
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
    log_error("%u audit entries, for %" G_GUINT64_FORMAT " writes, could not be written to %s: %s",
              outlet->waiting.length, writes, outlet->name, trouble_text(outlet));
    return false;
}

bool outlet_open_file(Outlet *outlet, const char *path, GError **error) {
    g_autofree char *name = bytes_escape(bytes_of(path));
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0640);
    if (fd < 0) {
        g_set_error(error, FAULT, FAULT_CONFIG, "cannot open audit.file %s: %s", name,
                    g_strerror(errno));
        return false;
    }
    if (outlet->next_fd >= 0)
        close(outlet->next_fd);
    outlet->next_fd = fd;
    switch_files(outlet);
    g_free(outlet->name);
    outlet->name = g_steal_pointer(&name);
    timer_start(outlet->retry, 0);
    return true;
}

static void outlet_free(void *data) {
    Outlet *outlet = data;
    /* A write that hangs still uses our memory, and the process is about to end. */
    if (outlet->is_writing)
        return;
    switch_files(outlet);
    close_file(outlet);
    g_queue_clear_full(&outlet->waiting, parcel_free);
    g_free(outlet->name);
    g_free(outlet);
}

static Outlet *outlet_new(Task *parent, const char *name, Put put) {
    /* A limit on the size of files is a full disk like any other. */
    (void)signal(SIGXFSZ, SIG_IGN);
    Outlet *outlet = g_new(Outlet, 1);
    *outlet = (Outlet){.name = g_strdup(name), .put = put, .fd = -1, .next_fd = -1};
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
    return is_there ? outlet_new(parent, "the journal", put_in_journal) : NULL;
}

Outlet *outlet_new_stderr(Task *parent) {
    return outlet_new(parent, "stderr", put_on_stderr);
}

Outlet *outlet_new_file(Task *parent) {
    return outlet_new(parent, "audit.file", put_in_file);
}
