/* Windows, then Linux, then the socket code that they share. */
/* Only here: it would turn the other files' strtol into a function that glibc lacks before 2.38. */
#define _GNU_SOURCE
#include "system.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#ifdef _WIN32

#include <ws2tcpip.h> /* Before windows.h, which would bring in the old Winsock. */

#include <bcrypt.h>
#include <windows.h>

const char *system_error(void) {
    static char text[256];
    DWORD code = GetLastError(); /* Winsock's errors too. */
    int length = snprintf(text, sizeof text, "error %lu: ", code);
    FormatMessageA(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                       FORMAT_MESSAGE_MAX_WIDTH_MASK,
                   NULL, code, 0, text + length, (DWORD)(sizeof text - (size_t)length), NULL);
    return text;
}

/* GetTickCount moves in steps of 16 ms, which would make a steady server look stalled. */
uint64_t system_ms(void) {
    LARGE_INTEGER now, rate;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&rate);
    return (uint64_t)(now.QuadPart / rate.QuadPart * 1000 +
                      now.QuadPart % rate.QuadPart * 1000 / rate.QuadPart);
}

bool system_random(uint64_t *value) {
    return BCryptGenRandom(NULL, (PUCHAR)value, sizeof *value, BCRYPT_USE_SYSTEM_PREFERRED_RNG) >=
           0;
}

void system_host_name(char *name, size_t size) {
    DWORD room = (DWORD)size;
    if (!GetComputerNameExA(ComputerNameDnsHostname, name, &room))
        name[0] = 0;
}

static HMODULE module_of(const void *address) {
    HMODULE module = NULL;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS |
                           GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                       address, &module);
    return module;
}

void system_own_path(char path[PATH_SIZE]) {
    static const char in_this_file;
    wchar_t wide[PATH_SIZE];
    if (!GetModuleFileNameW(module_of(&in_this_file), wide, PATH_SIZE) ||
        !WideCharToMultiByte(CP_UTF8, 0, wide, -1, path, PATH_SIZE, NULL, NULL))
        path[0] = 0;
    for (char *at = path; (at = strchr(at, '\\'));)
        *at = '/';
}

static const wchar_t *widen(const char *path, wchar_t wide[PATH_SIZE]) {
    if (!MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, PATH_SIZE))
        wide[0] = 0;
    for (wchar_t *at = wide; (at = wcschr(at, L'/'));)
        *at = L'\\';
    return wide;
}

bool system_is_absolute(const char *path) {
    return path[0] == '/' || path[0] == '\\' || (path[0] && path[1] == ':');
}

FILE *system_open(const char *path) {
    wchar_t wide[PATH_SIZE];
    return _wfopen(widen(path, wide), L"rbN");
}

/* It gets the folder's permissions, as the key does. */
bool system_replace(const char *path, const char *draft, const uint8_t *bytes, size_t size) {
    wchar_t wide_path[PATH_SIZE], wide_draft[PATH_SIZE];
    FILE *file = _wfopen(widen(draft, wide_draft), L"wbN");
    if (!file)
        return false;
    bool written = fwrite(bytes, 1, size, file) == size;
    if (!fclose(file) && written &&
        MoveFileExW(wide_draft, widen(path, wide_path), MOVEFILE_REPLACE_EXISTING))
        return true;
    DeleteFileW(wide_draft);
    return false;
}

static architecture_t architecture_of(WORD machine) {
    bool x86 = machine == IMAGE_FILE_MACHINE_I386 || machine == IMAGE_FILE_MACHINE_AMD64;
    return (architecture_t){machine == IMAGE_FILE_MACHINE_I386 ? 32 : 64,
                            x86 ? "x86" : "another processor"};
}

bool system_architecture_of(const char *path, architecture_t *found) {
    FILE *file = system_open(path);
    if (!file)
        return false;
    IMAGE_DOS_HEADER stub;
    IMAGE_NT_HEADERS32 header; /* The fields used here are the same in 64-bit files. */
    bool is_library =
        fread(&stub, sizeof stub, 1, file) == 1 && stub.e_magic == IMAGE_DOS_SIGNATURE &&
        !fseek(file, stub.e_lfanew, SEEK_SET) && fread(&header, sizeof header, 1, file) == 1 &&
        header.Signature == IMAGE_NT_SIGNATURE;
    fclose(file);
    errno = 0;
    if (is_library)
        *found = architecture_of(header.FileHeader.Machine);
    return is_library;
}

bool system_own_architecture(architecture_t *found) {
    const IMAGE_DOS_HEADER *stub = (const void *)GetModuleHandleW(NULL);
    const IMAGE_NT_HEADERS *header = (const void *)((const char *)stub + stub->e_lfanew);
    *found = architecture_of(header->FileHeader.Machine);
    return true;
}

bool system_is_in_program(const void *code) { return module_of(code) == GetModuleHandleW(NULL); }

void *system_library_open(const char *path) {
    wchar_t wide[PATH_SIZE];
    DWORD mode; /* A message box would halt the server until somebody clicks. */
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
    HMODULE library = LoadLibraryW(widen(path, wide));
    DWORD error = GetLastError();
    SetThreadErrorMode(mode, NULL);
    SetLastError(error);
    return library;
}

void *system_library_symbol(void *library, const char *name) {
    return (void *)GetProcAddress(library, name);
}

void system_library_close(void *library) { FreeLibrary(library); }

typedef SOCKET socket_t;

/* Never undone: WSACleanup must not run while a library unloads, and the engine uses Winsock too.
 */
static bool start_network(void) { return !WSAStartup(MAKEWORD(2, 2), &(WSADATA){0}); }

static void close_socket(socket_t handle) { closesocket(handle); }

static bool open_socket(int family, socket_t *handle) {
    *handle = WSASocketW(family, SOCK_DGRAM, 0, NULL, 0,
                         WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
    if (*handle == INVALID_SOCKET)
        return false;
    if (!ioctlsocket(*handle, (long)FIONBIO, &(u_long){1}))
        return true;
    close_socket(*handle);
    return false;
}

/* Such an error is about an earlier datagram, and the call that gave it has not been tried. */
static bool peer_was_away(void) { return WSAGetLastError() == WSAECONNRESET; }

static bool datagram_was_cut(void) { return WSAGetLastError() == WSAEMSGSIZE; }

/* The system's pool runs it. A thread of ours could not end while the library unloads. */
static struct {
    PTP_TIMER handle;
    void (*job)(void);
    LONG busy;
} timer;

static void CALLBACK on_timer(PTP_CALLBACK_INSTANCE instance, void *context, PTP_TIMER handle) {
    (void)instance, (void)context, (void)handle;
    if (InterlockedExchange(&timer.busy, 1)) /* The pool does not wait for the last call. */
        return;
    timer.job();
    InterlockedExchange(&timer.busy, 0);
}

bool system_timer_start(void (*job)(void), int interval_ms) {
    timer.job = job;
    if ((timer.handle = CreateThreadpoolTimer(on_timer, NULL, NULL)))
        SetThreadpoolTimer(timer.handle, &(FILETIME){0}, (DWORD)interval_ms, 0);
    return timer.handle;
}

bool system_timer_stop(void) {
    if (!timer.handle)
        return false;
    SetThreadpoolTimer(timer.handle, NULL, 0, 0);
    WaitForThreadpoolTimerCallbacks(timer.handle, TRUE);
    CloseThreadpoolTimer(timer.handle);
    timer.handle = NULL;
    return true;
}

#else

#include <arpa/inet.h>
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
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

/* glibc has a function for this only since 2.25. */
bool system_random(uint64_t *value) { return syscall(SYS_getrandom, value, sizeof *value, 0) >= 0; }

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

bool system_replace(const char *path, const char *draft, const uint8_t *bytes, size_t size) {
    int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return false;
    bool written = write(file, bytes, size) == (ssize_t)size;
    if (!close(file) && written && !rename(draft, path))
        return true;
    unlink(draft);
    return false;
}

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

bool system_is_in_program(const void *code) {
    Dl_info caller, program;
    return dladdr(code, &caller) && dladdr((void *)getauxval(AT_ENTRY), &program) &&
           caller.dli_fbase == program.dli_fbase;
}

void *system_library_open(const char *path) {
    /* Lazily, as q2pro does: old mods name functions that they never call and nobody has. */
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    errno = 0; /* The cause is in dlerror. */
    return library;
}

void *system_library_symbol(void *library, const char *name) { return dlsym(library, name); }

void system_library_close(void *library) { dlclose(library); }

typedef int socket_t;

static bool start_network(void) { return true; }

static bool open_socket(int family, socket_t *handle) {
    return (*handle = socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) >= 0;
}

static void close_socket(socket_t handle) { close(handle); }

/* Such an error is about an earlier datagram, and the call that gave it has not been tried. */
static bool peer_was_away(void) { return errno == ECONNREFUSED; }

static bool datagram_was_cut(void) { return false; } /* That is no error here. */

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

#endif

uint64_t system_unix_seconds(void) { return (uint64_t)time(NULL); }

bool system_parse_ipv6(const char *text, uint8_t bytes[16]) {
    return inet_pton(AF_INET6, text, bytes) == 1;
}

static struct {
    bool open, connected;
    socket_t handle;
    struct sockaddr_storage peer;
    socklen_t peer_size;
} udp;

bool system_socket_choose_peer(const char *host, const char *port) {
    struct addrinfo *found;
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                             .ai_socktype = SOCK_DGRAM};
    if (!start_network() || getaddrinfo(host, port, &hints, &found))
        return false;
    memcpy(&udp.peer, found->ai_addr, found->ai_addrlen);
    udp.peer_size = (socklen_t)found->ai_addrlen;
    freeaddrinfo(found);
    return true;
}

bool system_socket_open(void) { return udp.open = open_socket(udp.peer.ss_family, &udp.handle); }

static bool send_once(const uint8_t *datagram, size_t size) {
    return send(udp.handle, (const char *)datagram, (unsigned)size, 0) >= 0;
}

bool system_socket_send(const uint8_t *datagram, size_t size) {
    /* Connecting keeps strangers' datagrams out. It fails while the network is still down. */
    if (udp.open && !udp.connected)
        udp.connected = !connect(udp.handle, (struct sockaddr *)&udp.peer, udp.peer_size);
    if (!udp.connected)
        return false;
    return send_once(datagram, size) || (peer_was_away() && send_once(datagram, size));
}

int system_socket_receive(uint8_t *datagram, size_t room) {
    if (!udp.connected)
        return SOCKET_EMPTY;
    int size = (int)recv(udp.handle, (char *)datagram, (unsigned)room, 0);
    if (size < 0 && datagram_was_cut())
        return (int)room;
    return size >= 0 ? size : peer_was_away() ? SOCKET_TRY_AGAIN : SOCKET_EMPTY;
}

void system_socket_close(void) {
    if (udp.open)
        close_socket(udp.handle);
    udp.open = udp.connected = false;
}
