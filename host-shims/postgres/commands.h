/* The hook on utility commands. */
#ifndef POSTGRES_COMMANDS_H
#define POSTGRES_COMMANDS_H

void commands_install(void);

#endif
