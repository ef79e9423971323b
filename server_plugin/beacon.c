#include "beacon.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "link.h"

enum { INTERVAL_MS = 500 };

static pid_t owner; /* 0 while stopped. A forked child has no thread to wait for. */
static pthread_t thread;
static int stop_fd;
static heartbeat_t heartbeat;

static void ignore_sidecar(void) {}

static void ignore_record(uint8_t type, const uint8_t *body, size_t size) {
    (void)type, (void)body, (void)size;
}

static void *beat(void *unused) {
    static const link_listener_t deaf = {ignore_sidecar, ignore_record};
    struct pollfd stop = {.fd = stop_fd, .events = POLLIN};
    do {
        link_poll(&deaf);
        link_heartbeat(&heartbeat);
        link_flush();
    } while (poll(&stop, 1, INTERVAL_MS) <= 0);
    link_record(RECORD_GOODBYE, 0);
    link_flush();
    return unused;
}

void beacon_start(int api) {
    fprintf(stderr, "q2sentry: not watching: the mod has game API %d, not 3 or 3302\n", api);
    char problem[PROBLEM_SIZE];
    settings_default_name(0);
    if (!settings.enabled)
        return;
    if (!link_open(problem)) {
        fprintf(stderr, "q2sentry: %s\n", problem);
        return;
    }
    heartbeat = (heartbeat_t){.api = (uint32_t)api, .map = ""};
    if ((stop_fd = eventfd(0, EFD_CLOEXEC)) < 0)
        return;

    sigset_t all, before; /* The engine's signal handlers must run on the engine's thread. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, beat, NULL) == 0)
        owner = getpid();
    else
        close(stop_fd);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void beacon_stop(void) {
    if (owner != getpid())
        return;
    eventfd_write(stop_fd, 1);
    pthread_join(thread, NULL);
    close(stop_fd);
    owner = 0;
}
