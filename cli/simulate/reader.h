/* Reading a recording from a file, in whichever format it has. */
#ifndef CLI_SIMULATE_READER_H
#define CLI_SIMULATE_READER_H

#include "simulate/recording.h"

/* "-" is stdin. Free the recording even if this fails. */
bool recording_read(struct recording *, const char *path, struct tidegate_error *);

#endif
