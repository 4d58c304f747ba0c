/* A simulation must treat a monitor that is off or observing as enforcing, and may replace its
 * policy. So this loads the file, takes the settings in effect as text from tidegate_describe,
 * edits the monitor's group there, and reloads from the edited text. The edits rely on that text
 * having one key a line, indented by depth. */
#include "simulate/candidate.h"

#include "fleet/outsider.h"
#include "instance_choice.h"
#include "util/path.h"
#include "util/text.h"

#include <stdlib.h>
#include <string.h>

#define KEY_INDENT "    "

static void log_unless_quiet(void *context, enum tidegate_log_level level, const char *message)
{
    if (!((struct candidate *)context)->is_quiet)
        command_log(NULL, level, message);
}

static bool sets(const char *line, const char *key)
{
    return !strncmp(line, key, strlen(key)) && !strncmp(line + strlen(key), " = ", 3);
}

/* Lines that only show a default are dropped, since they may depend on the policy and on whether
 * the monitor enforces. */
static bool is_replaced(const char *line, const char *end, bool swaps)
{
    static const char remark[] = ";  # default\n";
    size_t length = strlen(remark);

    if (sets(line, KEY_INDENT "enabled") || sets(line, KEY_INDENT "observe"))
        return true;
    if (swaps && (sets(line, KEY_INDENT "plugin") || sets(line, KEY_INDENT "plugin_sha256") ||
                  sets(line, KEY_INDENT "shadow")))
        return true;
    return !strchr(" })", line[strlen(KEY_INDENT)]) && (size_t)(end - line) > length &&
           !memcmp(end - length, remark, length);
}

/* The policy that is replaced stays on as the shadow, so that its keys are still known. */
static void write_swap(FILE *out, const char *plugin, const char *replaced_line)
{
    const char *replaced = replaced_line ? strchr(replaced_line, '"') : "\"adaptive\";";

    fputs("plugin = \"", out);
    for (; *plugin; plugin++)
        fprintf(out, "\\x%02x", (unsigned char)*plugin);
    fprintf(out, "\";\nshadow = %.*s\n", (int)strcspn(replaced, "\n"), replaced);
}

static char *enforcing_settings(const char *settings, const char *name, const char *plugin)
{
    char opening[TIDEGATE_NAME_MAX + sizeof "\n   = {\n"];
    const char *section = strstr(settings, "\nmonitors = {\n");
    const char *plugin_line = strstr(settings, "\nplugin = ");
    struct text_stream stream;

    snprintf(opening, sizeof opening, "\n  %s = {\n", name);
    const char *line = section ? strstr(section, opening) : NULL;
    if (!line || !text_stream_open(&stream))
        return NULL;
    line += strlen(opening);
    fprintf(stream.file, "%.*senabled = true;\n", (int)(line - settings), settings);
    for (const char *end = NULL; strspn(line, " ") >= strlen(KEY_INDENT); line = end) {
        end = strchr(line, '\n') + 1;
        plugin_line = sets(line, KEY_INDENT "plugin") ? line : plugin_line;
        if (!is_replaced(line, end, plugin))
            fprintf(stream.file, "%.*s", (int)(end - line), line);
    }
    if (plugin)
        write_swap(stream.file, plugin, plugin_line);
    fputs(line, stream.file);
    return text_stream_finish(&stream);
}

/* The line number is of the edited text, so it would mislead. */
static const char *without_place(const char *message, const char *path)
{
    if (strncmp(message, path, strlen(path)) != 0)
        return message;
    return message + strlen(path) + strspn(message + strlen(path), ":0123456789 ");
}

static int enforce(struct candidate *candidate, const char *path, const char *plugin)
{
    char *absolute = plugin && strpbrk(plugin, "/.") ? path_absolute(plugin) : NULL;
    char *settings = tidegate_describe(candidate->library);
    char *edited = settings
                       ? enforcing_settings(settings, candidate->name, absolute ? absolute : plugin)
                       : NULL;
    struct tidegate_error error;
    int code = EXIT_OK;

    candidate->is_quiet = true;
    if (!edited)
        code = command_fail(EXIT_REFUSED, "out of memory");
    else if (tidegate_reload_bytes(candidate->library, edited, strlen(edited), &error))
        code = command_fail(EXIT_REFUSED, "cannot try %s: %s", plugin ? plugin : path,
                            without_place(error.message, path));
    else if (plugin && strstr(settings, "another policy's subgroup"))
        command_fail(EXIT_OK,
                     "a subgroup of a policy that %s does not load is left out; to try "
                     "its keys, compare a second file",
                     path);
    candidate->is_quiet = false;
    free(absolute);
    free(settings);
    free(edited);
    return code;
}

int candidate_open(struct candidate *candidate, const struct command *command, const char *path,
                   const char *name, const char *plugin)
{
    const struct tidegate_options options = {
        .size = sizeof options,
        .config_path = path,
        .log = log_unless_quiet,
        .context = candidate,
        .host_group = outsider_group(path),
        .ignore_state_dir = true,
    };

    *candidate = (struct candidate){.status.size = sizeof candidate->status, .is_quiet = plugin};
    candidate->library = command_open(&options);
    if (!candidate->library)
        return EXIT_REFUSED;
    int code = instance_choose(command, candidate->library, path, "monitor", name, candidate->name);
    code = code ? code : enforce(candidate, path, plugin);
    if (code)
        return code;
    candidate->monitor = tidegate_monitor_open(candidate->library, candidate->name);
    if (!candidate->monitor ||
        tidegate_monitor_status(candidate->monitor, 0, &candidate->status, NULL))
        return command_fail(EXIT_REFUSED, "out of memory");
    candidate->limit = candidate->status.limit;
    snprintf(candidate->label, sizeof candidate->label, "%s", candidate->status.plugin);
    return EXIT_OK;
}

void candidate_open_baseline(struct candidate *candidate, const struct candidate *other,
                             const char *name)
{
    *candidate = (struct candidate){.status = other->status};
    snprintf(candidate->label, sizeof candidate->label, "%s", name);
    snprintf(candidate->status.plugin, sizeof candidate->status.plugin, "%s", name);
    snprintf(candidate->status.version, sizeof candidate->status.version, "%s", tidegate_version());
}

void candidate_close(struct candidate *candidate)
{
    tidegate_close(candidate->library);
}

void candidate_tick(struct candidate *candidate, int64_t now,
                    const struct tidegate_readings *readings)
{
    struct tidegate_pace pace = {.size = sizeof pace};

    /* It fails only on a wrong size or name. */
    (void)tidegate_monitor_tick(candidate->monitor, now, readings, &pace, NULL);
    candidate_record(candidate, pace.limit, pace.action);
}

void candidate_record(struct candidate *candidate, int64_t limit, uint32_t action)
{
    candidate->limit = limit;
    candidate->ticks++;
    candidate->ticks_at_floor += limit <= candidate->status.min_limit;
    candidate->actions[action]++;
    candidate->limit_sum += (double)limit;
}
