/* Turns the library's answers into Java objects, and text into bytes and back.
 *
 * JNI's strings are not UTF-8, so text crosses as byte arrays. A function that gives NULL or false
 * has left an exception pending, and its caller must then return to Java. `native` is the class
 * io.tidegate.Native, whose static methods make the objects. */
#ifndef JVM_BINDING_CONVERT_H
#define JVM_BINDING_CONVERT_H

#include <jni.h>
#include <tidegate/host.h>

/* Finds the Java methods that the rest call. */
bool convert_start(JNIEnv *, jclass native);

/* Both give NULL. */
void *raise_error(JNIEnv *, const char *type, const char *message);
void *raise_no_memory(JNIEnv *);

/* A copy with a NUL added, for the caller to free. */
char *from_java(JNIEnv *, jbyteArray);

jbyteArray text_to_java(JNIEnv *, const char *text);
jobject pace_to_java(JNIEnv *, jclass native, int64_t limit, uint32_t action, int64_t min_limit,
                     int64_t remaining, const char *reason);
jobject route_to_java(JNIEnv *, jclass native, const struct tidegate_route *);

/* These fill in a List of Samples and an Answer. They too may leave an exception pending. */
void samples_to_java(JNIEnv *, jclass native, struct tidegate *, jobject list);
void answer_to_java(JNIEnv *, const struct tidegate_dispatcher *, jobject answer);
/* A host's group, into an Answer. */
void settings_to_java(JNIEnv *, const struct tidegate_value *group, jobject answer);

#endif
