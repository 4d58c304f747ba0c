/* libtidegate, for a daemon that embeds it. Link with `pkg-config --libs tidegate`.
 *
 * The library never exits, aborts, prints, starts a thread, or changes signals or the locale.
 * (A Debug build of it does abort on a failed assertion.)
 * <tidegate/base.h> explains each call's thread tag. No call is safe in a signal handler.
 *
 * A struct from newer headers is accepted while the members that this library lacks are zero, and
 * is TIDEGATE_BAD_REQUEST otherwise. In an answer, those members and `size` are left alone. */
#ifndef TIDEGATE_HOST_H
#define TIDEGATE_HOST_H

#include <tidegate/host/arbiter.h>
#include <tidegate/host/backends.h>
#include <tidegate/host/clients.h>
#include <tidegate/host/controls.h>
#include <tidegate/host/copies.h>
#include <tidegate/host/cutover.h>
#include <tidegate/host/declarations.h>
#include <tidegate/host/gate.h>
#include <tidegate/host/library.h>
#include <tidegate/host/maintenance.h>
#include <tidegate/host/members.h>
#include <tidegate/host/meters.h>
#include <tidegate/host/metrics.h>
#include <tidegate/host/minutes.h>
#include <tidegate/host/monitor.h>
#include <tidegate/host/pacer.h>
#include <tidegate/host/reassign.h>
#include <tidegate/host/requests.h>
#include <tidegate/host/router.h>
#include <tidegate/host/runner.h>
#include <tidegate/host/sharing.h>
#include <tidegate/host/writer.h>

#endif
