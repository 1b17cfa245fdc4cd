// The native methods of depot.Bridge.

#include <jni.h>
#include <libpq-fe.h>

#include <cstdlib>

extern "C" {

JNIEXPORT jint JNICALL Java_depot_Bridge_pallets(JNIEnv*, jclass, jint boxes) {
    return (boxes + 47) / 48;
}

// Gives the first value of the last statement, or the error.
JNIEXPORT jstring JNICALL Java_depot_Bridge_query(JNIEnv* java, jclass, jstring statements) {
    PGconn* connection = PQconnectdb(std::getenv("DATABASE"));
    const char* text = java->GetStringUTFChars(statements, nullptr);
    PGresult* result = PQexec(connection, text);
    java->ReleaseStringUTFChars(statements, text);
    const char* value = PQntuples(result) ? PQgetvalue(result, 0, 0) : PQerrorMessage(connection);
    jstring answer = java->NewStringUTF(value);
    PQclear(result);
    PQfinish(connection);
    return answer;
}
}
