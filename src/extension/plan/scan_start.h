/* Running a statement's calls before its first row, where later would be too late. */
#ifndef GPUGRAPH_SCAN_START_H
#define GPUGRAPH_SCAN_START_H

extern void scan_start_install_hooks(void);

#endif
