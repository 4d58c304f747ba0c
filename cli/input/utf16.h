/* UTF-16, as Windows and exports for Excel write it. */
#ifndef CLI_INPUT_UTF16_H
#define CLI_INPUT_UTF16_H

#include <stdio.h>

/* Returns a stream of the same text in UTF-8, or NULL with errno. `source` starts with its byte
 * order mark, and stays the caller's to close. A read fails with EILSEQ where the text is broken.
 */
FILE *utf16_open(FILE *source);

#endif
