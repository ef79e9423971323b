#include "system.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

const char *system_error(void) {
    const char *loader_said = errno ? NULL : dlerror();
    return loader_said ? loader_said : strerror(errno);
}

uint64_t system_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

bool system_random(uint64_t *value) { return getrandom(value, sizeof *value, 0) >= 0; }

void system_host_name(char *name, size_t size) {
    memset(name, 0, size);
    gethostname(name, size - 1);
}

void system_own_path(char path[PATH_SIZE]) {
    static const char in_this_file;
    Dl_info self;
    snprintf(path, PATH_SIZE, "%s", dladdr(&in_this_file, &self) ? self.dli_fname : "");
}

bool system_is_absolute(const char *path) { return path[0] == '/'; }

FILE *system_open(const char *path) { return fopen(path, "re"); }

bool system_architecture_of(const char *path, architecture_t *found) {
    FILE *file = system_open(path);
    if (!file)
        return false;
    Elf32_Ehdr header; /* The fields used here are the same in 64-bit files. */
    bool whole = fread(&header, sizeof header, 1, file) == 1;
    fclose(file);
    errno = 0;
    if (!whole || memcmp(header.e_ident, ELFMAG, SELFMAG))
        return false;
    bool x86 = header.e_machine == EM_386 || header.e_machine == EM_X86_64;
    bool arm = header.e_machine == EM_ARM || header.e_machine == EM_AARCH64;
    found->bits = header.e_ident[EI_CLASS] == ELFCLASS64 ? 64 : 32;
    found->processor = x86 ? "x86" : arm ? "ARM" : "another processor";
    return true;
}

bool system_own_architecture(architecture_t *found) {
    return system_architecture_of("/proc/self/exe", found);
}

void *system_library_open(const char *path) {
    /* Lazily, as q2pro does: old mods name functions that they never call and nobody has. */
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    errno = 0; /* The cause is in dlerror. */
    return library;
}

void *system_library_symbol(void *library, const char *name) { return dlsym(library, name); }

void system_library_close(void *library) { dlclose(library); }

static struct {
    bool open, connected;
    int handle;
    struct sockaddr_storage peer;
    socklen_t peer_size;
} udp;

bool system_socket_choose_peer(const char *host, const char *port) {
    struct addrinfo *found;
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                             .ai_socktype = SOCK_DGRAM};
    if (getaddrinfo(host, port, &hints, &found))
        return false;
    memcpy(&udp.peer, found->ai_addr, found->ai_addrlen);
    udp.peer_size = (socklen_t)found->ai_addrlen;
    freeaddrinfo(found);
    return true;
}

bool system_socket_open(void) {
    udp.handle = socket(udp.peer.ss_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return udp.open = udp.handle >= 0;
}

/* Such an error is about an earlier datagram, and the call that gave it has not been tried. */
static bool peer_was_away(void) { return errno == ECONNREFUSED; }

bool system_socket_send(const uint8_t *datagram, size_t size) {
    /* Connecting keeps strangers' datagrams out. It fails while the network is still down. */
    if (udp.open && !udp.connected)
        udp.connected = !connect(udp.handle, (struct sockaddr *)&udp.peer, udp.peer_size);
    if (!udp.connected)
        return false;
    return send(udp.handle, datagram, size, 0) >= 0 ||
           (peer_was_away() && send(udp.handle, datagram, size, 0) >= 0);
}

int system_socket_receive(uint8_t *datagram, size_t room) {
    if (!udp.connected)
        return SOCKET_EMPTY;
    int size = (int)recv(udp.handle, datagram, room, 0);
    return size >= 0 ? size : peer_was_away() ? SOCKET_TRY_AGAIN : SOCKET_EMPTY;
}

void system_socket_close(void) {
    if (udp.open)
        close(udp.handle);
    udp.open = udp.connected = false;
}

static struct {
    pid_t owner; /* 0 while stopped. A forked child has no thread to wait for. */
    pthread_t thread;
    int stop_fd, interval_ms;
    void (*job)(void);
} timer;

static void *repeat(void *unused) {
    struct pollfd stop = {.fd = timer.stop_fd, .events = POLLIN};
    do
        timer.job();
    while (poll(&stop, 1, timer.interval_ms) <= 0);
    return unused;
}

bool system_timer_start(void (*job)(void), int interval_ms) {
    timer.job = job;
    timer.interval_ms = interval_ms;
    if ((timer.stop_fd = eventfd(0, EFD_CLOEXEC)) < 0)
        return false;
    sigset_t all, before; /* The engine's signal handlers must run on the engine's thread. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&timer.thread, NULL, repeat, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        close(timer.stop_fd);
    else
        timer.owner = getpid();
    errno = error;
    return !error;
}

bool system_timer_stop(void) {
    if (timer.owner != getpid())
        return false;
    eventfd_write(timer.stop_fd, 1);
    pthread_join(timer.thread, NULL);
    close(timer.stop_fd);
    timer.owner = 0;
    return true;
}
