/* How many processors a process can keep busy. */
#pragma once

/* Those that this thread may run on, or fewer if a control group allows less time than theirs. The
 * groups are looked up in `process_folder`, which is "/proc/self" outside tests. */
long zt_usable_processors(const char *process_folder);

/* The tightest quota of the process's groups and their ancestors, in processors, rounded up.
 * LONG_MAX if there is none. */
long zt_processor_quota(const char *process_folder);
