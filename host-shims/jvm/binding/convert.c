#include "convert.h"

#include <stdlib.h>
#include <string.h>

static jmethodID new_pace, new_route, add_sample, add_label, add_value;

static bool find_static(JNIEnv *env, jclass native, jmethodID *method, const char *name,
                        const char *signature)
{
    *method = (*env)->GetStaticMethodID(env, native, name, signature);
    return *method != NULL;
}

bool convert_start(JNIEnv *env, jclass native)
{
    jclass answer = (*env)->FindClass(env, "io/tidegate/Answer");

    add_value = answer ? (*env)->GetMethodID(env, answer, "add", "(I[BJD[B)V") : NULL;
    return add_value &&
           find_static(env, native, &new_pace, "newPace",
                       "(JLjava/lang/String;JJ[B)Lio/tidegate/Pace;") &&
           find_static(env, native, &new_route, "newRoute",
                       "(Ljava/lang/String;[B[B)Lio/tidegate/Route;") &&
           find_static(env, native, &add_sample, "addSample", "(Ljava/util/List;[B[BZD)V") &&
           find_static(env, native, &add_label, "addLabel", "(Ljava/util/List;[B[B)V");
}

void *raise_error(JNIEnv *env, const char *type, const char *message)
{
    jclass class = (*env)->FindClass(env, type);

    if (class)
        (void)(*env)->ThrowNew(env, class, message);
    return NULL;
}

void *raise_no_memory(JNIEnv *env)
{
    return raise_error(env, "java/lang/OutOfMemoryError", "tidegate is out of native memory");
}

jbyteArray text_to_java(JNIEnv *env, const char *text)
{
    size_t length = strlen(text);

    if (length > INT32_MAX)
        return raise_no_memory(env);
    jbyteArray array = (*env)->NewByteArray(env, (jsize)length);
    if (array)
        (*env)->SetByteArrayRegion(env, array, 0, (jsize)length, (const jbyte *)text);
    return array;
}

char *from_java(JNIEnv *env, jbyteArray array)
{
    jsize length = (*env)->GetArrayLength(env, array);
    char *bytes = calloc((size_t)length + 1, 1);

    if (!bytes)
        return raise_no_memory(env);
    (*env)->GetByteArrayRegion(env, array, 0, length, (jbyte *)bytes);
    return bytes;
}

jobject pace_to_java(JNIEnv *env, jclass native, int64_t limit, uint32_t action, int64_t min_limit,
                     int64_t remaining, const char *reason)
{
    jstring name = (*env)->NewStringUTF(env, tidegate_action_name(action));
    jbyteArray why = name ? text_to_java(env, reason) : NULL;

    return why ? (*env)->CallStaticObjectMethod(env, native, new_pace, (jlong)limit, name,
                                                (jlong)min_limit, (jlong)remaining, why)
               : NULL;
}

jobject route_to_java(JNIEnv *env, jclass native, const struct tidegate_route *route)
{
    jbyteArray backend = text_to_java(env, route->backend);
    jbyteArray reason = backend ? text_to_java(env, route->reason) : NULL;
    jstring routing =
        reason ? (*env)->NewStringUTF(env, tidegate_routing_name(route->routing)) : NULL;
    return routing
               ? (*env)->CallStaticObjectMethod(env, native, new_route, routing, backend, reason)
               : NULL;
}

struct sample_list {
    JNIEnv *env;
    jclass native;
    jobject list;
};

/* Calls add_sample, or add_label, which takes only the list and the two texts. */
static void add_texts(const struct sample_list *samples, jmethodID method, const char *first,
                      const char *second, const struct tidegate_sample *sample)
{
    JNIEnv *env = samples->env;

    if ((*env)->ExceptionCheck(env))
        return;
    jbyteArray name = text_to_java(env, first);
    jbyteArray text = name ? text_to_java(env, second ? second : "") : NULL;
    if (text)
        (*env)->CallStaticVoidMethod(env, samples->native, method, samples->list, name, text,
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

void samples_to_java(JNIEnv *env, jclass native, struct tidegate *library, jobject list)
{
    if (tidegate_each_sample(library, visit_sample, &(struct sample_list){env, native, list}))
        (void)raise_no_memory(env);
}

/* The order of Answer.Kind. */
enum value_kind {
    OBJECT,
    ARRAY,
    END,
    BOOLEAN,
    INTEGER,
    REAL,
    TEXT
};

struct answer {
    JNIEnv *env;
    jobject values;
};

static void add(const struct answer *answer, enum value_kind kind, const char *key, jlong integer,
                double real, const char *text)
{
    JNIEnv *env = answer->env;

    if ((*env)->ExceptionCheck(env))
        return;
    jbyteArray name = text_to_java(env, key ? key : "");
    jbyteArray bytes = name && text ? text_to_java(env, text) : NULL;
    if (name && (bytes || !text))
        (*env)->CallVoidMethod(env, answer->values, add_value, kind, name, integer, real, bytes);
    (*env)->DeleteLocalRef(env, name);
    (*env)->DeleteLocalRef(env, bytes);
}

static void add_object(void *answer, const char *key, size_t count)
{
    add(answer, OBJECT, key, (jlong)count, 0, NULL);
}

static void add_array(void *answer, const char *key, size_t count)
{
    add(answer, ARRAY, key, (jlong)count, 0, NULL);
}

static void add_end(void *answer, bool is_object)
{
    add(answer, END, NULL, is_object, 0, NULL);
}

static void add_null(void *answer, const char *key)
{
    add(answer, TEXT, key, 0, 0, NULL);
}

static void add_boolean(void *answer, const char *key, bool value)
{
    add(answer, BOOLEAN, key, value, 0, NULL);
}

static void add_integer(void *answer, const char *key, int64_t value)
{
    add(answer, INTEGER, key, value, 0, NULL);
}

static void add_real(void *answer, const char *key, double value)
{
    add(answer, REAL, key, 0, value, NULL);
}

static void add_text(void *answer, const char *key, const char *text)
{
    add(answer, TEXT, key, 0, 0, text);
}

void answer_to_java(JNIEnv *env, const struct tidegate_dispatcher *dispatcher, jobject answer)
{
    static const struct tidegate_visitor visitor = {sizeof visitor, add_object, add_array,
                                                    add_end,        add_null,   add_boolean,
                                                    add_integer,    add_real,   add_text};

    (void)tidegate_answer_visit(dispatcher, NULL, &visitor, &(struct answer){env, answer});
}

static void add_setting(const struct answer *answer, const struct tidegate_value *value)
{
    if (value->type == TIDEGATE_GROUP || value->type == TIDEGATE_MAP ||
        value->type == TIDEGATE_LIST) {
        add(answer, value->type == TIDEGATE_LIST ? ARRAY : OBJECT, value->name, 0, 0, NULL);
        for (size_t index = 0; index < value->count; index++)
            add_setting(answer, value->items[index]);
        add(answer, END, NULL, 0, 0, NULL);
    } else if (value->origin == TIDEGATE_UNSET || value->text) {
        add(answer, TEXT, value->name, 0, 0, value->text);
    } else if (value->type == TIDEGATE_NUMBER) {
        add(answer, REAL, value->name, 0, value->number, NULL);
    } else {
        add(answer, value->type == TIDEGATE_BOOLEAN ? BOOLEAN : INTEGER, value->name,
            value->integer, 0, NULL);
    }
}

void settings_to_java(JNIEnv *env, const struct tidegate_value *group, jobject answer)
{
    add_setting(&(struct answer){env, answer}, group);
}
