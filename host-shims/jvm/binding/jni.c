/* The native methods of io.tidegate.Native, whose comment explains loading and threads.
 *
 * The names that a tick or a route takes come in one byte array, each ended by a NUL, since every
 * array costs several calls into the JVM. */
#include "convert.h"
#include "pulsar_group.h"
#include "sensor.h"
#include "util/monotonic.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The order of the values that Tidegate.tick passes. The further signals' values follow. */
enum {
    SIGNAL,
    OVERRIDE,
    USED,
    DEMAND,
    REMAINING,
    QUOTA_USE,
    FURTHER_SIGNALS
};

struct session {
    struct tidegate *library;
    jobject relay;
};

static JavaVM *machine;
static jmethodID log_method, draft_method, commit_method;

static struct session *session_of(jlong handle)
{
    return (struct session *)(intptr_t)handle; // NOLINT(performance-no-int-to-ptr)
}

static const char *next_field(const char *field)
{
    return field + strlen(field) + 1;
}

/* The library starts no thread, so this is always on one of Java's. */
static void forward_log(void *context, enum tidegate_log_level level, const char *message)
{
    const struct session *session = context;
    JNIEnv *env = NULL;

    if ((*machine)->GetEnv(machine, (void **)&env, JNI_VERSION_1_8))
        return;
    jbyteArray bytes = text_to_java(env, message);
    if (bytes)
        (*env)->CallVoidMethod(env, session->relay, log_method, (jint)level, bytes);
    (*env)->ExceptionClear(env);
    (*env)->DeleteLocalRef(env, bytes);
}

static void forward_settings(void *context, const struct tidegate_value *settings,
                             const void *config)
{
    const struct session *session = context;
    JNIEnv *env = NULL;

    (void)config;
    if ((*machine)->GetEnv(machine, (void **)&env, JNI_VERSION_1_8))
        return;
    jobject draft = (*env)->CallObjectMethod(env, session->relay, draft_method);
    if (!(*env)->ExceptionCheck(env))
        settings_to_java(env, settings, draft);
    if (!(*env)->ExceptionCheck(env))
        (*env)->CallVoidMethod(env, session->relay, commit_method, draft);
    (*env)->ExceptionClear(env);
    (*env)->DeleteLocalRef(env, draft);
}

static const struct tidegate_host_group pulsar_group = {
    sizeof pulsar_group, PULSAR_GROUP, pulsar_settings, pulsar_prepare, forward_settings};

/* In the order of Tidegate.Group. */
static const struct {
    const struct tidegate_host_group *group;
    uint32_t frontier_unit;
} hosts[] = {{0}, {&pulsar_group, TIDEGATE_OFFSETS}};

static void native_close(JNIEnv *env, jclass class, jlong handle)
{
    struct session *session = session_of(handle);

    (void)class;
    tidegate_close(session->library);
    (*env)->DeleteGlobalRef(env, session->relay);
    free(session);
}

static jlong native_open(JNIEnv *env, jclass class, jbyteArray path, jlong default_limit, jint host,
                         jobject relay)
{
    struct session *session = calloc(1, sizeof *session);
    struct tidegate_error error = {0};

    if (!session) {
        (void)raise_no_memory(env);
        return 0;
    }
    session->relay = (*env)->NewGlobalRef(env, relay);
    char *config_path = session->relay ? from_java(env, path) : NULL;
    if (config_path) {
        const struct tidegate_options options = {.size = sizeof options,
                                                 .config_path = config_path,
                                                 .default_limit = default_limit,
                                                 .host_group = hosts[host].group,
                                                 .frontier_unit = hosts[host].frontier_unit,
                                                 .log = forward_log,
                                                 .context = session,
                                                 .uses_library_clock = true};
        session->library = tidegate_open(&options, &error);
        if (!session->library)
            forward_log(session, TIDEGATE_LOG_ERROR, error.message);
    }
    free(config_path);
    if (session->library)
        return (jlong)(intptr_t)session;
    native_close(env, class, (jlong)(intptr_t)session);
    return 0;
}

/* Null, or why the file was refused. */
static jbyteArray native_reload(JNIEnv *env, jclass class, jlong handle, jboolean only_if_changed)
{
    struct tidegate_error error;

    (void)class;
    if (!(only_if_changed ? tidegate_refresh : tidegate_reload)(session_of(handle)->library,
                                                                &error))
        return NULL;
    return text_to_java(env, error.message);
}

static struct tidegate_reading reading_of(double value)
{
    return (struct tidegate_reading){.known = !isnan(value), .value = value};
}

static jobject tick(JNIEnv *env, jclass class, struct tidegate_monitor *monitor, const char *name,
                    jdoubleArray array)
{
    double values[FURTHER_SIGNALS + TIDEGATE_SIGNALS_MAX];
    struct tidegate_signal signals[TIDEGATE_SIGNALS_MAX];
    /* A shim measures at each tick, so a value that repeats is new all the same. */
    struct tidegate_hint hints[1 + TIDEGATE_SIGNALS_MAX] = {{.is_timed = true}};
    struct tidegate_pace pace = {.size = sizeof pace};
    jsize count = (*env)->GetArrayLength(env, array);

    if (count < FURTHER_SIGNALS || count > FURTHER_SIGNALS + TIDEGATE_SIGNALS_MAX)
        return raise_error(env, "java/lang/IllegalArgumentException", "too many signals");
    (*env)->GetDoubleArrayRegion(env, array, 0, count, values);
    size_t signal_count = (size_t)(count - FURTHER_SIGNALS);
    for (size_t index = 0; index < signal_count; index++) {
        name = next_field(name);
        signals[index] =
            (struct tidegate_signal){name, reading_of(values[FURTHER_SIGNALS + index])};
        hints[1 + index] = (struct tidegate_hint){.name = name, .is_timed = true};
    }
    const struct tidegate_readings readings = {.size = sizeof readings,
                                               .signal = reading_of(values[SIGNAL]),
                                               .override = reading_of(values[OVERRIDE]),
                                               .used = reading_of(values[USED]),
                                               .demand = reading_of(values[DEMAND]),
                                               .remaining = reading_of(values[REMAINING]),
                                               .signal_count = signal_count,
                                               .signals = signals,
                                               .hint_count = 1 + signal_count,
                                               .hints = hints,
                                               .quota_use = reading_of(values[QUOTA_USE])};
    if (tidegate_monitor_tick(monitor, TIDEGATE_NOW, &readings, &pace, NULL))
        return NULL;
    return pace_to_java(env, class, pace.limit, pace.action, 0, 0, "");
}

static jobject monitor_status(JNIEnv *env, jclass class, struct tidegate_monitor *monitor)
{
    struct tidegate_monitor_status status = {.size = sizeof status};

    if (tidegate_monitor_status(monitor, TIDEGATE_NOW, &status, NULL))
        return NULL;
    return pace_to_java(env, class, status.limit, status.action, status.min_limit, status.remaining,
                        status.reason);
}

/* `names` has the monitor's, then each further signal's. With no `values` there is no tick. */
static jobject native_pace(JNIEnv *env, jclass class, jlong handle, jbyteArray names,
                           jdoubleArray values)
{
    char *name = from_java(env, names);

    if (!name)
        return NULL;
    struct tidegate_monitor *monitor = tidegate_monitor_open(session_of(handle)->library, name);
    jobject pace = NULL;
    if (!monitor)
        (void)raise_no_memory(env);
    else
        pace =
            values ? tick(env, class, monitor, name, values) : monitor_status(env, class, monitor);
    tidegate_monitor_close(monitor);
    free(name);
    return pace;
}

static jlong native_limit(JNIEnv *env, jclass class, jlong handle, jbyteArray monitor_name)
{
    char *name = from_java(env, monitor_name);
    struct tidegate_monitor *monitor =
        name ? tidegate_monitor_open(session_of(handle)->library, name) : NULL;
    int64_t limit = 0;

    (void)class;
    if (monitor)
        (void)tidegate_monitor_limit(monitor, TIDEGATE_NOW, &limit, NULL);
    tidegate_monitor_close(monitor);
    free(name);
    return limit;
}

/* A sensor lives in a direct buffer of this size, which Java zeroes and frees. */
static jint native_sensor_size(JNIEnv *env, jclass class)
{
    (void)env;
    (void)class;
    return sizeof(struct sensor);
}

static void native_sensor_poll(JNIEnv *env, jclass class, jobject sensor, jlong requests,
                               jlong waited, jlong work, jlong stuck, jboolean has_queue)
{
    (void)class;
    sensor_poll((*env)->GetDirectBufferAddress(env, sensor), monotonic_us(),
                (struct snapshot){requests, waited, work, stuck, has_queue});
}

/* With no such monitor, ticks do not come early. */
static void native_sensor_follow(JNIEnv *env, jclass class, jobject buffer, jlong handle,
                                 jbyteArray monitor_name)
{
    char *name = from_java(env, monitor_name);

    (void)class;
    if (!name)
        return;
    struct sensor *sensor = (*env)->GetDirectBufferAddress(env, buffer);
    struct tidegate_monitor *monitor = tidegate_monitor_open(session_of(handle)->library, name);
    struct tidegate_monitor_status status = {.size = sizeof status};

    sensor->busy = 0;
    if (monitor && !tidegate_monitor_status(monitor, TIDEGATE_NOW, &status, NULL) &&
        !strcmp(status.signals[0].name, "signal"))
        sensor->busy = (int64_t)fmin(status.signals[0].busy * 1000, INT32_MAX);
    tidegate_monitor_close(monitor);
    free(name);
}

static jlong native_sensor_wait(JNIEnv *env, jclass class, jobject sensor, jlong interval)
{
    (void)class;
    return sensor_wait((*env)->GetDirectBufferAddress(env, sensor), monotonic_us(), interval);
}

static double value_of(struct tidegate_reading reading)
{
    return reading.known ? reading.value : NAN;
}

static jdoubleArray native_sensor_take(JNIEnv *env, jclass class, jobject sensor)
{
    struct tidegate_readings readings = {.size = sizeof readings};

    (void)class;
    sensor_take((*env)->GetDirectBufferAddress(env, sensor), monotonic_us(), &readings);
    const double values[] = {value_of(readings.signal), value_of(readings.demand),
                             value_of(readings.used), value_of(readings.quota_use)};
    const jsize count = sizeof values / sizeof *values;
    jdoubleArray array = (*env)->NewDoubleArray(env, count);
    if (array)
        (*env)->SetDoubleArrayRegion(env, array, 0, count, values);
    return array;
}

/* A pacer lives in a direct buffer too. */
static jint native_budget_size(JNIEnv *env, jclass class)
{
    (void)env;
    (void)class;
    return sizeof(struct tidegate_pacer);
}

static void native_budget_set_limit(JNIEnv *env, jclass class, jobject pacer, jlong limit)
{
    (void)class;
    tidegate_pacer_set_limit((*env)->GetDirectBufferAddress(env, pacer), monotonic_us(), limit);
}

static void native_budget_spend(JNIEnv *env, jclass class, jobject pacer, jlong done)
{
    (void)class;
    tidegate_pacer_report((*env)->GetDirectBufferAddress(env, pacer), monotonic_us(), (double)done,
                          (struct tidegate_reading){0});
}

static jlong native_budget_ask(JNIEnv *env, jclass class, jobject buffer, jlong batch_time)
{
    struct tidegate_pacer *pacer = (*env)->GetDirectBufferAddress(env, buffer);

    (void)class;
    pacer->batch_time = batch_time;
    struct tidegate_turn turn = tidegate_pacer_ask(pacer, monotonic_us());
    return turn.batch - turn.wait;
}

static jdouble native_budget_take_used(JNIEnv *env, jclass class, jobject pacer)
{
    struct tidegate_readings readings = {.size = sizeof readings};

    (void)class;
    tidegate_pacer_take((*env)->GetDirectBufferAddress(env, pacer), monotonic_us(), &readings);
    return value_of(readings.used);
}

/* `text` has the router's name, the id to queue or "", then each attribute's name and value. A
 * value may hold a NUL, so it has a length instead, which is negative if the value is absent. */
static jobject native_route(JNIEnv *env, jclass class, jlong handle, jbyteArray text,
                            jintArray value_lengths)
{
    const char *names[TIDEGATE_ATTRIBUTES_MAX];
    struct tidegate_text values[TIDEGATE_ATTRIBUTES_MAX];
    jint lengths[TIDEGATE_ATTRIBUTES_MAX];
    struct tidegate_route route = {.size = sizeof route};
    jsize count = (*env)->GetArrayLength(env, value_lengths);

    if (count > TIDEGATE_ATTRIBUTES_MAX)
        return raise_error(env, "java/lang/IllegalArgumentException", "too many attributes");
    (*env)->GetIntArrayRegion(env, value_lengths, 0, count, lengths);
    char *name = from_java(env, text);
    if (!name)
        return NULL;
    const char *id = next_field(name);
    const struct tidegate_ticket ticket = {sizeof ticket, TIDEGATE_NOW, *id ? id : NULL};
    const char *field = next_field(id);
    for (jsize index = 0; index < count; index++) {
        names[index] = field;
        field = next_field(field);
        values[index] = (struct tidegate_text){0};
        if (lengths[index] >= 0)
            values[index] = (struct tidegate_text){field, (size_t)lengths[index]};
        field += values[index].length;
    }
    struct tidegate_router *router = tidegate_router_open(session_of(handle)->library, name);
    bool is_routed = router && !tidegate_router_route(router, (size_t)count, names, values, &ticket,
                                                      &route, NULL);
    tidegate_router_close(router);
    free(name);
    return is_routed ? route_to_java(env, class, &route) : NULL;
}

/* `names` has the router's name, then the id. */
static void native_withdraw(JNIEnv *env, jclass class, jlong handle, jbyteArray names)
{
    char *name = from_java(env, names);
    struct tidegate_router *router =
        name ? tidegate_router_open(session_of(handle)->library, name) : NULL;

    (void)class;
    if (router)
        (void)tidegate_router_withdraw(router, next_field(name));
    tidegate_router_close(router);
    free(name);
}

static jbyteArray answer(JNIEnv *env, struct tidegate_dispatcher *dispatcher, const char *json,
                         size_t length, jobject values)
{
    (void)tidegate_dispatch_json(dispatcher, NULL, json, length, NULL);
    if (!values)
        return text_to_java(env, tidegate_answer_json(dispatcher).text);
    answer_to_java(env, dispatcher, values);
    return NULL;
}

/* `controls_refusal` and `values` may be null. */
static jbyteArray native_request(JNIEnv *env, jclass class, jlong handle, jbyteArray request,
                                 jbyteArray controls_refusal, jobject values)
{
    size_t length = (size_t)(*env)->GetArrayLength(env, request);
    char *json = from_java(env, request);
    char *refusal = json && controls_refusal ? from_java(env, controls_refusal) : NULL;
    const struct tidegate_dispatcher_options options = {
        .size = sizeof options, .keeps_time = true, .controls_refusal = refusal};
    struct tidegate_dispatcher *dispatcher =
        tidegate_dispatcher_open(session_of(handle)->library, &options, NULL);
    jbyteArray text = NULL;

    (void)class;
    if (json && (refusal || !controls_refusal))
        text = dispatcher ? answer(env, dispatcher, json, length, values) : raise_no_memory(env);
    tidegate_dispatcher_close(dispatcher);
    free(refusal);
    free(json);
    return text;
}

static jobject native_samples(JNIEnv *env, jclass class, jlong handle, jobject list)
{
    samples_to_java(env, class, session_of(handle)->library, list);
    return list;
}

JNIEXPORT jint JNI_OnLoad(JavaVM *vm, void *reserved)
{
    static const JNINativeMethod methods[] = {
        {"open", "([BJILio/tidegate/Native$Relay;)J", (void *)native_open},
        {"close", "(J)V", (void *)native_close},
        {"reload", "(JZ)[B", (void *)native_reload},
        {"pace", "(J[B[D)Lio/tidegate/Pace;", (void *)native_pace},
        {"limit", "(J[B)J", (void *)native_limit},
        {"sensorSize", "()I", (void *)native_sensor_size},
        {"sensorPoll", "(Ljava/nio/ByteBuffer;JJJJZ)V", (void *)native_sensor_poll},
        {"sensorFollow", "(Ljava/nio/ByteBuffer;J[B)V", (void *)native_sensor_follow},
        {"sensorWait", "(Ljava/nio/ByteBuffer;J)J", (void *)native_sensor_wait},
        {"sensorTake", "(Ljava/nio/ByteBuffer;)[D", (void *)native_sensor_take},
        {"budgetSize", "()I", (void *)native_budget_size},
        {"budgetSetLimit", "(Ljava/nio/ByteBuffer;J)V", (void *)native_budget_set_limit},
        {"budgetSpend", "(Ljava/nio/ByteBuffer;J)V", (void *)native_budget_spend},
        {"budgetAsk", "(Ljava/nio/ByteBuffer;J)J", (void *)native_budget_ask},
        {"budgetTakeUsed", "(Ljava/nio/ByteBuffer;)D", (void *)native_budget_take_used},
        {"route", "(J[B[I)Lio/tidegate/Route;", (void *)native_route},
        {"withdraw", "(J[B)V", (void *)native_withdraw},
        {"request", "(J[B[BLio/tidegate/Answer;)[B", (void *)native_request},
        {"samples", "(JLjava/util/List;)Ljava/util/List;", (void *)native_samples},
    };
    JNIEnv *env = NULL;

    (void)reserved;
    machine = vm;
    if ((*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8))
        return JNI_ERR;
    jclass native = (*env)->FindClass(env, "io/tidegate/Native");
    if (!native || (*env)->RegisterNatives(env, native, methods, sizeof methods / sizeof *methods))
        return JNI_ERR;
    if ((*env)->ExceptionCheck(env) || !convert_start(env, native))
        return JNI_ERR;
    jclass relay = (*env)->FindClass(env, "io/tidegate/Native$Relay");
    log_method = relay ? (*env)->GetMethodID(env, relay, "write", "(I[B)V") : NULL;
    draft_method =
        log_method ? (*env)->GetMethodID(env, relay, "draft", "()Lio/tidegate/Answer;") : NULL;
    commit_method =
        draft_method ? (*env)->GetMethodID(env, relay, "commit", "(Lio/tidegate/Answer;)V") : NULL;
    return commit_method ? JNI_VERSION_1_8 : JNI_ERR;
}
