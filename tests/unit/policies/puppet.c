/* Takes its descriptor from the test as it loads, so that a test can spell out its own policy. */
#include <tidegate/policy.h>

TIDEGATE_API struct tidegate_policy puppet_descriptor;

/* The header declares the descriptor constant, so the writable one goes by another C name. */
TIDEGATE_API struct tidegate_policy exported __asm__("tidegate_policy");
struct tidegate_policy exported;

__attribute__((constructor)) static void take_descriptor(void)
{
    exported = puppet_descriptor;
}
