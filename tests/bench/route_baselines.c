/* What a team would write instead: C with strcmp, or a LuaJIT hook so that rules can change live.
 * Both count their answers. Their splits use a cheaper hash than ours, with no promise about
 * which keys move, and neither is safe to swap under a running thread. */
#include "route.h"

#include <lauxlib.h>
#include <lualib.h>
#include <string.h>

struct naive_condition {
    const char *attribute;
    const char *text;
    bool is_prefix;
};

static const struct naive_rule {
    struct naive_condition conditions[2];
    enum ending ending; /* BLUE stands for the split */
} naive_rules[] = {
    {{{"scalable", "true"}, {"url", "http://", true}}, REJECTED},
    {{{"scalable", "true"}}, V5},
    {{{"topic", "segment://", true}}, V5},
    {{{"tenant", "internal-audit"}}, V4},
    {{{"topic", "persistent://billing/", true}, {"url", "pulsar+ssl://", true}}, GREEN},
    {{{"tenant", "suspended"}}, REJECTED},
    {{{"topic", "non-persistent://", true}}, V4},
    {{{"tenant", "trial-", true}}, BLUE},
};

static const char *naive_lookup(const struct request *request, const char *name)
{
    static const char *const names[ATTRIBUTE_COUNT] = {"scalable", "url", "topic", "tenant"};

    for (int attribute = 0; attribute < ATTRIBUTE_COUNT; attribute++)
        if (!strcmp(names[attribute], name))
            return request->values[attribute].bytes;
    return NULL;
}

static bool naive_holds(const struct naive_condition *condition, const struct request *request)
{
    if (!condition->attribute)
        return true;
    const char *value = naive_lookup(request, condition->attribute);
    return value &&
           !(condition->is_prefix ? strncmp(value, condition->text, strlen(condition->text))
                                  : strcmp(value, condition->text));
}

static enum ending naive_route(const struct request *request)
{
    for (size_t index = 0; index < sizeof naive_rules / sizeof *naive_rules; index++) {
        const struct naive_rule *rule = &naive_rules[index];
        uint32_t hash = 5381;

        if (!naive_holds(&rule->conditions[0], request) ||
            !naive_holds(&rule->conditions[1], request))
            continue;
        if (rule->ending != BLUE)
            return rule->ending;
        for (const char *key = request->values[TENANT].bytes; *key; key++)
            hash = hash * 33 + (unsigned char)*key;
        return hash % 100 < 90 ? BLUE : GREEN;
    }
    return V4;
}

void route_naively(void *context)
{
    struct routing_job *job = context;

    memset(job->endings, 0, sizeof job->endings);
    for (size_t index = 0; index < REQUEST_COUNT; index++)
        job->endings[naive_route(job->requests[index])]++;
}

/* The rules are written out as code, which the compiler traces best. The first hook takes Lua
 * strings. The second reads the host's own memory, so that no string is interned. */
static const char hooks[] =
    "local ffi, bit = require 'ffi', require 'bit'\n"
    "ffi.cdef [[ typedef struct { const uint8_t *bytes; size_t length; } text;\n"
    "            int memcmp(const void *, const void *, size_t); ]]\n"
    "local sub, byte, tobit, band, memcmp = string.sub, string.byte, bit.tobit, bit.band,\n"
    "                                       ffi.C.memcmp\n"
    "local counts = ffi.new 'uint64_t[5]'\n"
    "local function count(ending) counts[ending] = counts[ending] + 1 return ending end\n"
    "local function arm(hash) return count(band(hash, 0xffffff) % 100 < 90 and 2 or 3) end\n"
    "local function by_stack(scalable, url, topic, tenant)\n"
    "  if scalable == 'true' then return count(sub(url, 1, 7) == 'http://' and 4 or 1) end\n"
    "  if sub(topic, 1, 10) == 'segment://' then return count(1) end\n"
    "  if tenant == 'internal-audit' then return count(0) end\n"
    "  if sub(topic, 1, 21) == 'persistent://billing/' and sub(url, 1, 13) == 'pulsar+ssl://'\n"
    "    then return count(3) end\n"
    "  if tenant == 'suspended' then return count(4) end\n"
    "  if sub(topic, 1, 17) == 'non-persistent://' then return count(0) end\n"
    "  if sub(tenant, 1, 6) == 'trial-' then\n"
    "    local hash = 5381\n"
    "    for at = 1, #tenant do hash = tobit(hash * 33 + byte(tenant, at)) end\n"
    "    return arm(hash)\n"
    "  end\n"
    "  return count(0)\n"
    "end\n"
    "local current = ffi.cast('const text **', ...)\n"
    "local function starts(v, s) return v.length >= #s and memcmp(v.bytes, s, #s) == 0 end\n"
    "local function is(v, s) return v.length == #s and memcmp(v.bytes, s, #s) == 0 end\n"
    "local function by_ffi()\n"
    "  local r = current[0]\n"
    "  if is(r[0], 'true') then return count(starts(r[1], 'http://') and 4 or 1) end\n"
    "  if starts(r[2], 'segment://') then return count(1) end\n"
    "  if is(r[3], 'internal-audit') then return count(0) end\n"
    "  if starts(r[2], 'persistent://billing/') and starts(r[1], 'pulsar+ssl://')\n"
    "    then return count(3) end\n"
    "  if is(r[3], 'suspended') then return count(4) end\n"
    "  if starts(r[2], 'non-persistent://') then return count(0) end\n"
    "  if starts(r[3], 'trial-') then\n"
    "    local hash, key = 5381, r[3].bytes\n"
    "    for at = 0, tonumber(r[3].length) - 1 do hash = tobit(hash * 33 + key[at]) end\n"
    "    return arm(hash)\n"
    "  end\n"
    "  return count(0)\n"
    "end\n"
    "return by_stack, by_ffi\n";

/* Where the hooks stay on Lua's stack. */
enum {
    BY_STACK = 1,
    BY_FFI,
};

static const struct request *current_request;

void *lua_router_open(void)
{
    lua_State *lua = luaL_newstate();

    bench_require(lua, "starting LuaJIT");
    luaL_openlibs(lua);
    /* The best case for the first hook: every string stays interned. */
    lua_gc(lua, LUA_GCSTOP, 0);
    bool loaded = !luaL_loadstring(lua, hooks);
    if (loaded) {
        lua_pushlightuserdata(lua, (void *)&current_request);
        loaded = !lua_pcall(lua, 1, 2, 0);
    }
    bench_require(loaded, lua_tostring(lua, -1));
    return lua;
}

void lua_router_close(void *router)
{
    lua_close(router);
}

static void route_in_lua(struct routing_job *job, int hook)
{
    lua_State *lua = job->router;
    int arguments = hook == BY_STACK ? ATTRIBUTE_COUNT : 0;

    memset(job->endings, 0, sizeof job->endings);
    for (size_t index = 0; index < REQUEST_COUNT; index++) {
        current_request = job->requests[index];
        lua_pushvalue(lua, hook);
        for (int attribute = 0; attribute < arguments; attribute++)
            lua_pushlstring(lua, current_request->values[attribute].bytes,
                            current_request->values[attribute].length);
        if (lua_pcall(lua, arguments, 1, 0))
            bench_require(false, lua_tostring(lua, -1));
        job->endings[lua_tointeger(lua, -1)]++;
        lua_settop(lua, BY_FFI);
    }
}

void route_in_lua_by_stack(void *job)
{
    route_in_lua(job, BY_STACK);
}

void route_in_lua_by_ffi(void *job)
{
    route_in_lua(job, BY_FFI);
}
