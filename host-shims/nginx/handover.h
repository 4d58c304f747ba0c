/* Memory that a master hands to its successor in a binary upgrade.
 *
 * nginx's own zones are anonymous, and do not survive the exec of a new binary. So ours is a memory
 * file whose descriptor stays open through it. A variable in the environment tells the new master
 * which descriptor that is, and at what address the pointers in it are valid. Both masters' workers
 * then use the one memory, so nothing is copied and a rollback loses nothing. */
#ifndef NGINX_HANDOVER_H
#define NGINX_HANDOVER_H

#include "conf.h"

/* Each puts a memory file in place of the mapping that nginx made for `shm`, and gives a descriptor
 * for the caller to close. NGX_ERROR has been logged. */
ngx_int_t handover_create(ngx_shm_t *shm);
/* This keeps the old size. NGX_DECLINED means that no old master offers one of that name. */
ngx_int_t handover_take(const ngx_cycle_t *, ngx_shm_t *shm);

/* Offers it to any new binary that this cycle starts. False means no memory. */
bool handover_offer(ngx_cycle_t *, const ngx_shm_t *, int descriptor);

/* Closes the descriptor that the old master left, whether or not its memory was taken. */
ngx_int_t handover_end(ngx_cycle_t *);

#endif
