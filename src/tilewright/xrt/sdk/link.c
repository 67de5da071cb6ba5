/* The library behind the XRT headers. It is C, so that it links with any C++ compiler's output.
 *
 * A request is four counts, then its name, numbers and data. A reply is four numbers, then its text
 * and whatever the kernels have printed. The child ends when its input closes, so it cannot outlive
 * this process. `server.py` is the other end. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <xrt/detail/link.h>

#include "python.h" /* Generated: PYTHON, the interpreter that Tilewright is installed in. */

#define SERVER "tilewright.xrt.server"

#ifdef _WIN32

#include <windows.h>

static SRWLOCK guard = SRWLOCK_INIT;
static HANDLE requests, replies;

static void lock(void) { AcquireSRWLockExclusive(&guard); }
static void unlock(void) { ReleaseSRWLockExclusive(&guard); }

static int start_child(void) {
  static wchar_t python[4096], command[4200];
  SECURITY_ATTRIBUTES inherited = {sizeof inherited, NULL, TRUE};
  STARTUPINFOW start = {.cb = sizeof start, .dwFlags = STARTF_USESTDHANDLES};
  PROCESS_INFORMATION child;
  if (!GetEnvironmentVariableW(L"TILEWRIGHT_PYTHON", python, 4096))
    MultiByteToWideChar(CP_UTF8, 0, PYTHON, -1, python, 4096);
  lstrcatW(lstrcatW(lstrcpyW(command, L"\""), python), L"\" -P -m " SERVER);
  if (!CreatePipe(&start.hStdInput, &requests, &inherited, 0) ||
      !CreatePipe(&replies, &start.hStdOutput, &inherited, 0))
    return 0;
  SetHandleInformation(requests, HANDLE_FLAG_INHERIT, 0);
  SetHandleInformation(replies, HANDLE_FLAG_INHERIT, 0);
  start.hStdError = GetStdHandle(STD_ERROR_HANDLE);
  int started = CreateProcessW(NULL, command, NULL, NULL, TRUE, 0, NULL, NULL, &start, &child);
  CloseHandle(start.hStdInput), CloseHandle(start.hStdOutput);
  if (started) CloseHandle(child.hProcess), CloseHandle(child.hThread);
  return started;
}

static long move_some(int outward, char *bytes, size_t size) {
  DWORD moved = 0, most = size < 1 << 20 ? (DWORD)size : 1 << 20;
  if (outward) WriteFile(requests, bytes, most, &moved, NULL);
  else ReadFile(replies, bytes, most, &moved, NULL);
  return moved;
}

void *tw_xrt_map(const char *name, size_t size) {
  HANDLE mapping = OpenFileMappingA(FILE_MAP_WRITE, FALSE, name);
  if (!mapping) return NULL;
  void *pages = MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, size);
  CloseHandle(mapping);
  return pages;
}

void tw_xrt_unmap(void *pages, size_t size) { UnmapViewOfFile(pages); }

#else

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/mman.h>
#include <unistd.h>

extern char **environ;
static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
static int requests, replies;

static void lock(void) { pthread_mutex_lock(&guard); }
static void unlock(void) { pthread_mutex_unlock(&guard); }

static int start_child(void) {
  char *python = getenv("TILEWRIGHT_PYTHON");
  char *arguments[] = {python ? python : PYTHON, "-P", "-m", SERVER, NULL};
  int down[2], up[2];
  pid_t child;
  posix_spawn_file_actions_t actions;
  if (pipe(down) || pipe(up)) return 0;
  for (int n = 0; n < 2; n++)
    fcntl(down[n], F_SETFD, FD_CLOEXEC), fcntl(up[n], F_SETFD, FD_CLOEXEC);
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, down[0], 0);
  posix_spawn_file_actions_adddup2(&actions, up[1], 1);
  int error = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  /* The read end of the requests stays open, so that a dead child means an error, not SIGPIPE. */
  close(up[1]);
  requests = down[1], replies = up[0];
  return !error;
}

static long move_some(int outward, char *bytes, size_t size) {
  long moved;
  do moved = outward ? write(requests, bytes, size) : read(replies, bytes, size);
  while (moved < 0 && errno == EINTR);
  return moved;
}

void *tw_xrt_map(const char *name, size_t size) {
  int file = open(name, O_RDWR | O_CLOEXEC);
  if (file < 0) return NULL;
  void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  return pages == MAP_FAILED ? NULL : pages;
}

void tw_xrt_unmap(void *pages, size_t size) { munmap(pages, size); }

#endif

static int move_all(int outward, const void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    long moved = move_some(outward, (char *)bytes + done, size - done);
    if (moved <= 0) return 0;
    done += moved;
  }
  return 1;
}

static int receive(tw_xrt_reply *reply) {
  uint64_t head[4];
  if (!move_all(0, head, sizeof head)) return 0;
  char *text = malloc(head[2] + head[3] + 1);
  if (!text || !move_all(0, text, head[2] + head[3])) return free(text), 0;
  text[head[2] + head[3]] = 0;
  if (head[3]) fputs(text + head[2], stdout);
  *reply = (tw_xrt_reply){head[0], head[1], head[2], text};
  return 1;
}

static tw_xrt_reply failure(const char *reason) {
  size_t size = strlen(reason);
  char *text = malloc(size);
  return (tw_xrt_reply){1, 0, text ? size : 0, text ? memcpy(text, reason, size) : NULL};
}

tw_xrt_reply tw_xrt_call(const char *request, const uint64_t *numbers, size_t count,
                         const void *data, size_t size) {
  static enum { UNTRIED, RUNNING, MISSING, ENDED } child;
  uint64_t head[4] = {PROTOCOL, strlen(request), count, size};
  tw_xrt_reply reply;
  lock();
  if (child == UNTRIED) {
    child = start_child() && receive(&reply) ? RUNNING : MISSING;
    if (child == RUNNING) free(reply.text);
  }
  if (child == RUNNING &&
      !(move_all(1, head, sizeof head) && move_all(1, request, head[1]) &&
        move_all(1, numbers, 8 * count) && move_all(1, data, size) && receive(&reply)))
    child = ENDED;
  if (child == MISSING)
    reply = failure("cannot start the simulated NPU with " PYTHON
                    "; set TILEWRIGHT_PYTHON to a Python that has Tilewright");
  if (child == ENDED) reply = failure("the simulated NPU has ended unexpectedly");
  unlock();
  return reply;
}

void tw_xrt_free(char *text) { free(text); }
