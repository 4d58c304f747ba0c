/* File names. Each result is the caller's to free; NULL sets errno. */
#ifndef LIB_UTIL_PATH_H
#define LIB_UTIL_PATH_H

/* `path` as seen from the folder that holds `file`. An absolute `path` stays as it is. */
char *path_beside(const char *file, const char *path);

/* `path` as seen from the working directory. Links stay, so that moving one takes effect. */
char *path_absolute(const char *path);

#endif
