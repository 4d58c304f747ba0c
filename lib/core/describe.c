/* The settings in effect, written as a configuration file that gives the same settings. */
#include "config/declarations.h"
#include "core/generation.h"
#include "core/instance.h"
#include "util/number.h"
#include "util/text.h"

#include <inttypes.h>
#include <string.h>
#include <tidegate/host/router.h>

enum {
    INDENT = 2,
    ONE_LINE = -1, /* in place of a depth */
};

static void write_items(FILE *out, const struct tidegate_value *value, int depth);

static void start_line(FILE *out, int depth)
{
    fprintf(out, "%*s", depth == ONE_LINE ? 0 : depth * INDENT, "");
}

static void end_line(FILE *out, const char *ending, int depth)
{
    fprintf(out, "%s%c", ending, depth == ONE_LINE ? ' ' : '\n');
}

static void write_quoted(FILE *out, const char *text)
{
    fputc('"', out);
    for (; *text; text++) {
        if ((unsigned char)*text < 0x20 || *text == 0x7F)
            fprintf(out, "\\x%02x", (unsigned)*text);
        else
            fprintf(out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
    }
    fputc('"', out);
}

static void write_value(FILE *out, const struct tidegate_value *value, int depth)
{
    switch (value->type) {
    case TIDEGATE_BOOLEAN:
        fputs(value->integer ? "true" : "false", out);
        break;
    case TIDEGATE_INTEGER:
    case TIDEGATE_INTEGER_OR_DURATION:
        fprintf(out, "%" PRId64, value->integer);
        break;
    case TIDEGATE_NUMBER:
        fputs(real_format(value->number).text, out);
        break;
    case TIDEGATE_DURATION:
        write_quoted(out, duration_format(value->integer).text);
        break;
    case TIDEGATE_TEXT:
    case TIDEGATE_CHOICE:
        write_quoted(out, value->text ? value->text : "");
        break;
    default:
        end_line(out, value->type == TIDEGATE_LIST ? "(" : "{", depth);
        write_items(out, value, depth == ONE_LINE ? depth : depth + 1);
        start_line(out, depth);
        fputc(value->type == TIDEGATE_LIST ? ')' : '}', out);
    }
}

/* A group that the file leaves out shows its defaults, unless it would lack a required key. */
static bool is_in_effect(const struct tidegate_value *value)
{
    bool any = false;

    if (value->origin != TIDEGATE_UNSET)
        return true;
    for (size_t index = 0; index < value->count; index++) {
        if (((const struct bound_value *)value->items[index])->required)
            return false;
        any |= is_in_effect(value->items[index]);
    }
    return any;
}

static void write_key(FILE *out, const struct tidegate_value *value, int depth)
{
    if (!is_in_effect(value))
        return;
    start_line(out, depth);
    fprintf(out, "%s = ", value->name);
    write_value(out, value, depth);
    end_line(out, value->origin == TIDEGATE_DEFAULTED && depth != ONE_LINE ? ";  # default" : ";",
             depth);
}

static void write_items(FILE *out, const struct tidegate_value *value, int depth)
{
    for (size_t index = 0; index < value->count; index++) {
        if (value->type != TIDEGATE_LIST) {
            write_key(out, value->items[index], depth);
            continue;
        }
        start_line(out, depth);
        write_value(out, value->items[index], depth);
        end_line(out, index + 1 < value->count ? "," : "", depth);
    }
}

static void write_without_defaults(FILE *out, const struct tidegate_value *value, int depth)
{
    if (!tidegate_is_written(value))
        return;
    if (value->type != TIDEGATE_GROUP) {
        write_key(out, value, depth);
        return;
    }
    fprintf(out, "%*s%s = {\n", depth * INDENT, "", value->name);
    for (size_t index = 0; index < value->count; index++)
        write_without_defaults(out, value->items[index], depth + 1);
    fprintf(out, "%*s};\n", depth * INDENT, "");
}

/* A policy and its shadow may have different defaults for a key that both declare. */
static void write_policy_keys(FILE *out, const struct binding *binding, int depth)
{
    const struct binding *shadow = binding->shadow;

    for (size_t index = 0; index < binding->policy_keys->count; index++) {
        const struct tidegate_value *key = binding->policy_keys->items[index];

        if (shadow && setting_find(shadow->hook->settings, key->name))
            write_without_defaults(out, key, depth);
        else
            write_key(out, key, depth);
    }
    for (size_t index = 0; shadow && index < shadow->policy_keys->count; index++)
        if (!setting_find(binding->hook->settings, shadow->policy_keys->items[index]->name))
            write_key(out, shadow->policy_keys->items[index], depth);
}

static void write_section(FILE *out, const struct generation *generation, enum section section)
{
    bool opened = false;

    for (size_t index = 0; index < generation->binding_count; index++) {
        const struct binding *binding = &generation->bindings[index];

        if (binding->kind->section != section)
            continue;
        if (!opened)
            fprintf(out, "%s = {\n", sections[section].key);
        opened = true;
        fprintf(out, "%*s%s = {\n", INDENT, "", binding->instance->name);
        write_items(out, binding->plugin_keys, 2);
        write_items(out, binding->library_keys, 2);
        write_policy_keys(out, binding, 2);
        fprintf(out, "%*s};\n", INDENT, "");
    }
    if (opened)
        fputs("};\n", out);
}

static void write_generation(FILE *out, const struct generation *generation)
{
    for (size_t index = 0; index < generation->policies.count; index++) {
        const struct named_policy *member = &generation->policies.members[index];
        char path[CONFIG_TEXT_MAX];

        text_printable(path, sizeof path, member->path);
        fprintf(out, "# policy %s %s, from %s\n#   sha256 %s\n", member->policy->descriptor->name,
                member->policy->descriptor->version, path, member->policy->sha256);
    }
    write_items(out, generation->plugin_keys, 0);
    write_items(out, generation->file_keys, 0);
    for (enum section section = 0; section < SECTION_COUNT; section++)
        write_section(out, generation, section);
    if (generation->host_keys && tidegate_is_written(generation->host_keys))
        write_key(out, generation->host_keys, 0);
    for (const struct remark *remark = generation->remarks; remark; remark = remark->next)
        fprintf(out, "# %s: %s\n", remark->kind == REMARK_WARNING ? "warning" : "note",
                remark->text);
}

char *tidegate_describe(struct tidegate *library)
{
    struct generation *generation = generation_acquire(library);
    struct text_stream stream;
    char *text = NULL;

    if (generation && text_stream_open(&stream)) {
        write_generation(stream.file, generation);
        text = text_stream_finish(&stream);
    }
    generation_release(generation);
    return text;
}

static const struct tidegate_value *find_rule(const struct binding *binding, uint32_t rule)
{
    for (size_t index = 0; binding && index < binding->policy_keys->count; index++) {
        const struct tidegate_value *key = binding->policy_keys->items[index];

        if (key->type == TIDEGATE_LIST && !strcmp(key->name, "rules"))
            return rule && rule <= key->count ? key->items[rule - 1] : NULL;
    }
    return NULL;
}

char *tidegate_router_rule_text(struct tidegate_router *router, uint32_t rule)
{
    struct instance *instance = instance_of(router);
    const struct tidegate_value *value = find_rule(instance_lock(instance), rule);
    struct text_stream stream;
    char *text = NULL;

    if (value && text_stream_open(&stream)) {
        write_value(stream.file, value, ONE_LINE);
        text = text_stream_finish(&stream);
    }
    instance_unlock(instance);
    return text;
}
