/* The native methods of io.tidegate.Native, whose comment explains loading and threads.
 *
 * JNI's strings are not UTF-8, so text crosses as byte arrays. The names that a tick or a route
 * takes come in one array, each ended by a NUL, since every array costs several calls into the JVM.
 * Answers go back as objects, which Native's static methods make. A function that gives NULL for
 * a failure has left an exception pending, and its caller then makes no further JNI call. */
#include "requests/dispatcher.h"
#include "sensor.h"
#include "util/monotonic.h"

#include <jni.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tidegate/host.h>

/* The order of Readings.values, which go on with the further signals. */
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
    jobject log;
};

static JavaVM *machine;
static jmethodID log_method, new_pace, new_route, add_sample, add_label;

static struct session *session_of(jlong handle)
{
    return (struct session *)(intptr_t)handle; // NOLINT(performance-no-int-to-ptr)
}

static void *raise_error(JNIEnv *env, const char *type, const char *message)
{
    jclass class = (*env)->FindClass(env, type);

    if (class)
        (void)(*env)->ThrowNew(env, class, message);
    return NULL;
}

static void *raise_no_memory(JNIEnv *env)
{
    return raise_error(env, "java/lang/OutOfMemoryError", "tidegate is out of native memory");
}

static jbyteArray to_java(JNIEnv *env, const char *bytes, size_t length)
{
    if (length > INT32_MAX)
        return raise_no_memory(env);
    jbyteArray array = (*env)->NewByteArray(env, (jsize)length);
    if (array)
        (*env)->SetByteArrayRegion(env, array, 0, (jsize)length, (const jbyte *)bytes);
    return array;
}

static jbyteArray text_to_java(JNIEnv *env, const char *text)
{
    return to_java(env, text, strlen(text));
}

/* A copy with a NUL added, for the caller to free. */
static char *from_java(JNIEnv *env, jbyteArray array)
{
    jsize length = (*env)->GetArrayLength(env, array);
    char *bytes = calloc((size_t)length + 1, 1);

    if (!bytes)
        return raise_no_memory(env);
    (*env)->GetByteArrayRegion(env, array, 0, length, (jbyte *)bytes);
    return bytes;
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
        (*env)->CallVoidMethod(env, session->log, log_method, (jint)level, bytes);
    (*env)->ExceptionClear(env);
    (*env)->DeleteLocalRef(env, bytes);
}

static void native_close(JNIEnv *env, jclass class, jlong handle)
{
    struct session *session = session_of(handle);

    (void)class;
    tidegate_close(session->library);
    (*env)->DeleteGlobalRef(env, session->log);
    free(session);
}

static jlong native_open(JNIEnv *env, jclass class, jbyteArray path, jlong default_limit,
                         jobject log)
{
    struct session *session = calloc(1, sizeof *session);
    struct tidegate_error error = {0};

    if (!session) {
        (void)raise_no_memory(env);
        return 0;
    }
    session->log = (*env)->NewGlobalRef(env, log);
    char *config_path = session->log ? from_java(env, path) : NULL;
    if (config_path) {
        const struct tidegate_options options = {.size = sizeof options,
                                                 .config_path = config_path,
                                                 .default_limit = default_limit,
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

static jobject pace_to_java(JNIEnv *env, jclass class, int64_t limit, uint32_t action,
                            int64_t min_limit, int64_t remaining, const char *reason)
{
    jstring name = (*env)->NewStringUTF(env, tidegate_action_name(action));
    jbyteArray why = name ? text_to_java(env, reason) : NULL;

    return why ? (*env)->CallStaticObjectMethod(env, class, new_pace, (jlong)limit, name,
                                                (jlong)min_limit, (jlong)remaining, why)
               : NULL;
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

/* `text` has the router's name, then each attribute's name and value. A value may hold a NUL, so
 * it has a length instead, which is negative if the value is absent. */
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
    const char *field = next_field(name);
    for (jsize index = 0; index < count; index++) {
        names[index] = field;
        field = next_field(field);
        values[index] = (struct tidegate_text){0};
        if (lengths[index] >= 0)
            values[index] = (struct tidegate_text){field, (size_t)lengths[index]};
        field += values[index].length;
    }
    struct tidegate_router *router = tidegate_router_open(session_of(handle)->library, name);
    bool is_routed =
        router && !tidegate_router_route(router, (size_t)count, names, values, NULL, &route, NULL);
    tidegate_router_close(router);
    free(name);
    if (!is_routed)
        return NULL;
    jbyteArray backend = text_to_java(env, route.backend);
    jbyteArray reason = backend ? text_to_java(env, route.reason) : NULL;
    jstring routing =
        reason ? (*env)->NewStringUTF(env, tidegate_routing_name(route.routing)) : NULL;
    return routing ? (*env)->CallStaticObjectMethod(env, class, new_route, routing, backend, reason)
                   : NULL;
}

static jbyteArray answer(JNIEnv *env, struct tidegate_dispatcher *dispatcher, jbyteArray request)
{
    size_t length = (size_t)(*env)->GetArrayLength(env, request);
    char *bytes = from_java(env, request);

    if (!bytes)
        return NULL;
    (void)tidegate_dispatch_json(dispatcher, NULL, bytes, length, NULL);
    struct tidegate_response response = tidegate_answer_json(dispatcher);
    jbyteArray text = to_java(env, response.text, response.length);
    free(bytes);
    return text;
}

/* `controls_refusal` may be null. */
static jbyteArray native_request(JNIEnv *env, jclass class, jlong handle, jbyteArray request,
                                 jbyteArray controls_refusal)
{
    char *refusal = controls_refusal ? from_java(env, controls_refusal) : NULL;
    const struct tidegate_dispatcher_options options = {
        .size = sizeof options, .keeps_time = true, .controls_refusal = refusal};

    (void)class;
    if (controls_refusal && !refusal)
        return NULL;
    struct tidegate_dispatcher *dispatcher =
        tidegate_dispatcher_open(session_of(handle)->library, &options, NULL);
    jbyteArray text = dispatcher ? answer(env, dispatcher, request) : raise_no_memory(env);
    tidegate_dispatcher_close(dispatcher);
    free(refusal);
    return text;
}

struct sample_list {
    JNIEnv *env;
    jclass class;
    jobject list;
};

/* Calls add_sample or add_label, which both take the list and two texts. Only the first reads the
 * sample's type and value. */
static void add_texts(const struct sample_list *samples, jmethodID method, const char *first,
                      const char *second, const struct tidegate_sample *sample)
{
    JNIEnv *env = samples->env;

    if ((*env)->ExceptionCheck(env))
        return;
    jbyteArray name = text_to_java(env, first);
    jbyteArray text = name ? text_to_java(env, second ? second : "") : NULL;
    if (text)
        (*env)->CallStaticVoidMethod(env, samples->class, method, samples->list, name, text,
                                     sample->metric->type == TIDEGATE_COUNTER, sample->value);
    (*env)->DeleteLocalRef(env, name);
    (*env)->DeleteLocalRef(env, text);
}

static void visit_sample(void *samples, const struct tidegate_sample *sample)
{
    add_texts(samples, add_sample, sample->metric->name, sample->metric->help, sample);
    for (size_t index = 0; index < sample->label_count; index++)
        add_texts(samples, add_label, sample->labels[index].name, sample->labels[index].value,
                  sample);
}

static jobject native_samples(JNIEnv *env, jclass class, jlong handle, jobject list)
{
    struct sample_list samples = {env, class, list};

    if (tidegate_each_sample(session_of(handle)->library, visit_sample, &samples))
        return raise_no_memory(env);
    return list;
}

static bool find_static(JNIEnv *env, jclass class, const char *name, const char *signature,
                        jmethodID *method)
{
    *method = (*env)->GetStaticMethodID(env, class, name, signature);
    return *method != NULL;
}

JNIEXPORT jint JNI_OnLoad(JavaVM *vm, void *reserved)
{
    static const JNINativeMethod methods[] = {
        {"open", "([BJLio/tidegate/Native$Relay;)J", (void *)native_open},
        {"close", "(J)V", (void *)native_close},
        {"reload", "(JZ)[B", (void *)native_reload},
        {"pace", "(J[B[D)Lio/tidegate/Pace;", (void *)native_pace},
        {"limit", "(J[B)J", (void *)native_limit},
        {"sensorSize", "()I", (void *)native_sensor_size},
        {"sensorPoll", "(Ljava/nio/ByteBuffer;JJJJZ)V", (void *)native_sensor_poll},
        {"sensorWait", "(Ljava/nio/ByteBuffer;J)J", (void *)native_sensor_wait},
        {"sensorTake", "(Ljava/nio/ByteBuffer;)[D", (void *)native_sensor_take},
        {"route", "(J[B[I)Lio/tidegate/Route;", (void *)native_route},
        {"request", "(J[B[B)[B", (void *)native_request},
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
    if ((*env)->ExceptionCheck(env) ||
        !find_static(env, native, "newPace", "(JLjava/lang/String;JJ[B)Lio/tidegate/Pace;",
                     &new_pace) ||
        !find_static(env, native, "newRoute", "(Ljava/lang/String;[B[B)Lio/tidegate/Route;",
                     &new_route) ||
        !find_static(env, native, "addSample", "(Ljava/util/List;[B[BZD)V", &add_sample) ||
        !find_static(env, native, "addLabel", "(Ljava/util/List;[B[B)V", &add_label))
        return JNI_ERR;
    jclass relay = (*env)->FindClass(env, "io/tidegate/Native$Relay");
    log_method = relay ? (*env)->GetMethodID(env, relay, "write", "(I[B)V") : NULL;
    return log_method ? JNI_VERSION_1_8 : JNI_ERR;
}
