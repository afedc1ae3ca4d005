/* How many processors a process can keep busy, and their caches. */
#pragma once

/* Those that this thread may run on, or fewer if a control group allows less time than theirs. The
 * groups are looked up in `process_folder`, which is "/proc/self" outside tests. */
long zt_usable_processors(const char *process_folder);

/* The tightest quota of the process's groups and their ancestors, in processors, rounded up.
 * LONG_MAX if there is none. */
long zt_processor_quota(const char *process_folder);

typedef struct zt_caches {
    long second_bytes, last_bytes;
} zt_caches;

/* Those that the processor of this folder in sysfs uses, or else those of a typical one. The C
 * library's figure for the last level is that of all the socket's, on AMD's processors. */
zt_caches zt_caches_of(const char *processor_folder);

/* Those of the first processor. */
const zt_caches *zt_cpu_caches(void);
