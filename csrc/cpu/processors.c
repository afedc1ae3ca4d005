/* The formats of the files are in the manual pages proc(5) and cgroups(7). */
#define _GNU_SOURCE
#include "cpu/processors.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/compiler.h"

/* Where each version of cgroups keeps the time allowed in a period, and the period. */
static const struct hierarchy {
    const char *file_system, *controller, *quota_file, *period_file, *period_format;
} hierarchies[] = {
    {"cgroup", "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us", "%ld"},
    {"cgroup2", "", "cpu.max", "cpu.max", "%*s %ld"},
};

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

/* 0 if the file holds no number, as when it says "max". */
static long number_in(const char *folder, const char *name, const char *format) {
    FILE *file = open_in(folder, name);
    if (!file)
        return 0;
    long number;
    bool is_read = fscanf(file, format, &number) == 1;
    fclose(file);
    return is_read ? number : 0;
}

static long quota_of_group(const struct hierarchy *h, const char *folder) {
    long quota = number_in(folder, h->quota_file, "%ld");
    long period = number_in(folder, h->period_file, h->period_format);
    return quota > 0 && period > 0 ? (quota - 1) / period + 1 : LONG_MAX;
}

static bool is_listed(const char *name, char *list) {
    while (list)
        if (strcmp(strsep(&list, ","), name) == 0)
            return true;
    return false;
}

/* A line is "number:controllers:group". */
static bool find_group(const struct hierarchy *h, const char *process_folder, char *group) {
    FILE *file = open_in(process_folder, "cgroup");
    if (!file)
        return false;
    char *line = NULL;
    bool found = false;
    for (size_t room = 0; !found && getline(&line, &room, file) > 0;) {
        char *rest = line;
        strsep(&rest, ":");
        found = is_listed(h->controller, strsep(&rest, ":")) && rest &&
                snprintf(group, PATH_MAX, "%s", strsep(&rest, "\n")) < PATH_MAX;
    }
    free(line);
    fclose(file);
    return found;
}

/* mountinfo writes white space and backslashes in octal. */
static char *unescaped(char *path) {
    for (char *c = path; (c = strchr(c, '\\')) && strspn(c + 1, "01234567") >= 3; c++) {
        *c = (char)((c[1] - '0') * 64 + (c[2] - '0') * 8 + (c[3] - '0'));
        memmove(c + 1, c + 4, strlen(c + 4) + 1);
    }
    return path;
}

/* A line is "number parent device root mount-point ... - file-system source options". In a
 * container the root is often the container's own group, and what lies above it is hidden. */
static long quota_in_mount(const struct hierarchy *h, char *line, const char *group) {
    enum { ROOT = 3, MOUNT_POINT, FILE_SYSTEM = 2, OPTIONS = 4, FIELDS };
    char *rest = strstr(line, " - "), *head[FIELDS], *tail[FIELDS];
    for (int k = 0; k < FIELDS; k++)
        tail[k] = strsep(&rest, " \n");
    for (int k = 0; k < FIELDS; k++)
        head[k] = strsep(&line, " ");
    if (!head[MOUNT_POINT] || !tail[OPTIONS] || strcmp(tail[FILE_SYSTEM], h->file_system) != 0 ||
        (*h->controller && !is_listed(h->controller, tail[OPTIONS])))
        return LONG_MAX;

    const char *root = unescaped(head[ROOT]), *mount_point = unescaped(head[MOUNT_POINT]);
    size_t hidden = strcmp(root, "/") == 0 ? 0 : strlen(root);
    char folder[PATH_MAX];
    if (strncmp(group, root, hidden) != 0 || (group[hidden] && group[hidden] != '/') ||
        snprintf(folder, sizeof folder, "%s%s", mount_point, group + hidden) >= PATH_MAX)
        return LONG_MAX;

    long least = LONG_MAX;
    char *below = folder + strlen(mount_point);
    for (char *end = strchr(below, '\0'); end; end = strrchr(below, '/')) {
        *end = '\0';
        long quota = quota_of_group(h, folder);
        least = ZT_MIN(least, quota);
    }
    return least;
}

static long quota_in_hierarchy(const struct hierarchy *h, const char *process_folder) {
    char group[PATH_MAX], *line = NULL;
    FILE *file = find_group(h, process_folder, group) ? open_in(process_folder, "mountinfo") : NULL;
    if (!file)
        return LONG_MAX;
    long least = LONG_MAX;
    for (size_t room = 0; getline(&line, &room, file) > 0;) {
        long quota = quota_in_mount(h, line, group);
        least = ZT_MIN(least, quota);
    }
    free(line);
    fclose(file);
    return least;
}

long zt_processor_quota(const char *process_folder) {
    long first = quota_in_hierarchy(&hierarchies[0], process_folder);
    long second = quota_in_hierarchy(&hierarchies[1], process_folder);
    return ZT_MIN(first, second);
}

static long allowed_processors(void) {
#ifdef __linux__
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) == 0)
        return CPU_COUNT(&set);
#endif
    return sysconf(_SC_NPROCESSORS_ONLN);
}

long zt_usable_processors(const char *process_folder) {
    long allowed = allowed_processors(), quota = zt_processor_quota(process_folder);
    return ZT_MIN(allowed, quota);
}

zt_caches zt_caches_of(const char *processor_folder) {
    zt_caches caches = {1 << 20, 32 << 20};
    char folder[PATH_MAX];
    for (int index = 0;; index++) {
        snprintf(folder, sizeof folder, "%s/cache/index%d", processor_folder, index);
        long level = number_in(folder, "level", "%ld");
        long bytes = number_in(folder, "size", "%ldK") << 10;
        if (level == 0)
            return caches;
        caches.second_bytes = level == 2 && bytes > 0 ? bytes : caches.second_bytes;
        caches.last_bytes = level >= 2 && bytes > 0 ? bytes : caches.last_bytes;
    }
}

static zt_caches first_caches;

static void find_first_caches(void) {
    first_caches = zt_caches_of("/sys/devices/system/cpu/cpu0");
}

const zt_caches *zt_cpu_caches(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_first_caches);
    return &first_caches;
}
