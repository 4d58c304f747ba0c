/* <tidegate/host/copies.h>. */
#include "core/library.h"
#include "store/copies.h"

int tidegate_mark_copy(struct tidegate *library, const char *name, const char *backend,
                       struct tidegate_error *error)
{
    if (!library->store)
        return TIDEGATE_OK;
    store_begin(library->store);
    copies_mark(library->store, name, backend);
    return store_end(library->store, error);
}

uint32_t tidegate_stored_control(struct tidegate *library, const char *name, const char *backend)
{
    if (!library->store)
        return TIDEGATE_STORED_NONE;
    store_begin(library->store);
    uint32_t found = copies_find(library->store, name, backend);
    return store_end(library->store, NULL) ? TIDEGATE_STORED_OWN : found;
}
