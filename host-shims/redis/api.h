/* The part of the server's module API that is used here. No binary package ships its header. */
#ifndef REDIS_API_H
#define REDIS_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct context;
struct string;
struct reply;
struct command;
struct user;
struct server_info;
struct info_section;

enum {
    API_OK,
    API_FAILED,
};

enum {
    API_READABLE = 1,
    API_REPLY_ERROR = 1,
    API_BEFORE_SLEEP = 0,
};

/* As GetServerVersion gives them. Valkey counts on from Redis 7.2. */
enum {
    VERSION_7_4 = 0x070400,
    VERSION_9 = 0x090000,
};

enum module_option {
    OPTION_ASYNC_LOAD = 1 << 2,
    OPTION_ATOMIC_SLOT_MIGRATION = 1 << 5, /* Valkey 9 */
};

enum context_flag {
    CONTEXT_PRIMARY = 1 << 2,
    CONTEXT_CLUSTER = 1 << 5,
    CONTEXT_REPLICATED = 1 << 12,
    CONTEXT_LOADING = 1 << 13,
};

struct event {
    uint64_t id;
    uint64_t version;
};

#define EVENT_ROLE ((struct event){0, 1})
#define EVENT_FLUSH ((struct event){2, 1})
#define EVENT_LOADING ((struct event){3, 1})
#define EVENT_SWAPDB ((struct event){11, 1})
#define EVENT_LOOP ((struct event){15, 1})

enum {
    ALL_DATABASES = -1
};

struct flushed_database {
    uint64_t version;
    int32_t is_synchronous;
    int32_t database; /* or ALL_DATABASES */
};

struct swapped_databases {
    uint64_t version;
    int32_t first;
    int32_t second;
};

typedef int command_handler(struct context *, struct string **words, int count);
typedef void event_handler(struct context *, struct event, uint64_t phase, void *details);

#define API_FUNCTIONS(X)                                                                           \
    X(int, ACLCheckCommandPermissions, struct user *, struct string **, int)                       \
    X(int, AvoidReplicaTraffic, void)                                                              \
    X(struct reply *, Call, struct context *, const char *, const char *, ...)                     \
    X(struct reply *, CallReplyArrayElement, struct reply *, size_t)                               \
    X(long long, CallReplyInteger, struct reply *)                                                 \
    X(size_t, CallReplyLength, struct reply *)                                                     \
    X(const char *, CallReplyStringPtr, struct reply *, size_t *)                                  \
    X(int, CallReplyType, struct reply *)                                                          \
    X(int, CreateCommand, struct context *, const char *, command_handler *, const char *, int,    \
      int, int)                                                                                    \
    X(struct string *, CreateString, struct context *, const char *, size_t)                       \
    X(struct string *, CreateStringFromCallReply, struct reply *)                                  \
    X(struct string *, CreateStringFromLongLong, struct context *, long long)                      \
    X(struct string *, CreateStringFromString, struct context *, const struct string *)            \
    X(int, CreateSubcommand, struct command *, const char *, command_handler *, const char *, int, \
      int, int)                                                                                    \
    X(void, AutoMemory, struct context *)                                                          \
    X(int, EventLoopAdd, int, int, void (*)(int, void *, int), void *)                             \
    X(int, EventLoopDel, int, int)                                                                 \
    X(int, FreeModuleUser, struct user *)                                                          \
    X(void, FreeServerInfo, struct context *, struct server_info *)                                \
    X(void, FreeString, struct context *, struct string *)                                         \
    X(struct command *, GetCommand, struct context *, const char *)                                \
    X(struct context *, GetDetachedThreadSafeContext, struct context *)                            \
    X(void, FreeThreadSafeContext, struct context *)                                               \
    X(int, GetContextFlags, struct context *)                                                      \
    X(struct string *, GetCurrentUserName, struct context *)                                       \
    X(struct user *, GetModuleUserFromUserName, struct string *)                                   \
    X(int, GetServerVersion, void)                                                                 \
    X(int, GetSelectedDb, struct context *)                                                        \
    X(struct server_info *, GetServerInfo, struct context *, const char *)                         \
    X(unsigned long long, DbSize, struct context *)                                                \
    X(int, InfoAddFieldCString, struct info_section *, const char *, const char *)                 \
    X(int, InfoAddFieldDouble, struct info_section *, const char *, double)                        \
    X(int, InfoAddFieldLongLong, struct info_section *, const char *, long long)                   \
    X(int, InfoAddSection, struct info_section *, const char *)                                    \
    X(int, IsModuleNameBusy, const char *)                                                         \
    X(void, Log, struct context *, const char *, const char *, ...)                                \
    X(void *, PoolAlloc, struct context *, size_t)                                                 \
    X(int, RegisterInfoFunc, struct context *, void (*)(struct info_section *, int))               \
    X(int, ReplyWithArray, struct context *, long)                                                 \
    X(int, ReplyWithBool, struct context *, int)                                                   \
    X(int, ReplyWithCString, struct context *, const char *)                                       \
    X(int, ReplyWithDouble, struct context *, double)                                              \
    X(int, ReplyWithError, struct context *, const char *)                                         \
    X(int, ReplyWithLongLong, struct context *, long long)                                         \
    X(int, ReplyWithMap, struct context *, long)                                                   \
    X(int, ReplyWithNull, struct context *)                                                        \
    X(int, ReplyWithSimpleString, struct context *, const char *)                                  \
    X(int, ReplyWithString, struct context *, struct string *)                                     \
    X(int, SelectDb, struct context *, int)                                                        \
    X(const char *, ServerInfoGetFieldC, struct server_info *, const char *)                       \
    X(long long, ServerInfoGetFieldSigned, struct server_info *, const char *, int *)              \
    X(void, SetContextUser, struct context *, const struct user *)                                 \
    X(void, SetModuleAttribs, struct context *, const char *, int, int)                            \
    X(void, SetModuleOptions, struct context *, int)                                               \
    X(const char *, StringPtrLen, const struct string *, size_t *)                                 \
    X(int, SubscribeToServerEvent, struct context *, struct event, event_handler *)                \
    X(int, WrongArity, struct context *)

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration */
#define API_MEMBER(type, name, ...) type (*name)(__VA_ARGS__);

extern struct api {
    API_FUNCTIONS(API_MEMBER)
} redis;

/* Fills in `redis`. Returns the name of a function that this server lacks, or NULL. */
const char *api_resolve(struct context *);

/* Whether a call was refused. If so, `message` gets why, as one printable line. */
bool reply_is_refusal(struct reply *, char *message, size_t room);

#endif
