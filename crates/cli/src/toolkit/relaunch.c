// A part of the libraries that programs are linked against. They are loaded
// only when such a program starts outside warpcheck, and start it again inside.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

extern const char warpcheck_binary[];

static void give_up(const char *reason) {
    fprintf(stderr, "warpcheck: error: %s\n", reason);
    _exit(125);
}

__attribute__((constructor)) static void relaunch(int count, char **arguments) {
    if (getenv("WARPCHECK_RUN_DIR"))
        give_up("LD_LIBRARY_PATH was reset, so the program cannot load warpcheck's library");
    // A library that dlopen is still loading is not yet in the global scope. Its program has done work already.
    if (!dlsym(dlopen(NULL, RTLD_LAZY), "warpcheck_binary"))
        give_up("this library was built for warpcheck; start its program with `warpcheck run`");

    static char program[PATH_MAX];
    const char **command = calloc(count + 4, sizeof *command);
    if (!command || readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        give_up("cannot find the program's file");
    command[0] = warpcheck_binary;
    command[1] = "run";
    command[2] = program;
    command[3] = "--";
    memcpy(command + 4, arguments + 1, (count - 1) * sizeof *command);
    execv(warpcheck_binary, (char **)command);
    give_up("the warpcheck that built this program is gone; start the program with `warpcheck run`");
}
