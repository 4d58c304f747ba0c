/* The baseline of Calls.java. */
#include <jni.h>

JNIEXPORT void Java_Calls_nothing(JNIEnv *, jclass);

JNIEXPORT void Java_Calls_nothing(JNIEnv *env, jclass class)
{
    (void)env, (void)class;
}
